"""Plays the sliding-tile game 2048 by a shallow expectimax search."""

import random


def slide(row):
    tiles = [tile for tile in row if tile]
    merged, score, i = [], 0, 0
    while i < len(tiles):
        if i + 1 < len(tiles) and tiles[i] == tiles[i + 1]:
            merged.append(2 * tiles[i])
            score += 2 * tiles[i]
            i += 2
        else:
            merged.append(tiles[i])
            i += 1
    return merged + [0] * (4 - len(merged)), score


def rotated(board):
    return [[board[3 - c][r] for c in range(4)] for r in range(4)]


def moves(board):
    for _ in range(4):
        results = [slide(row) for row in board]
        after = [row for row, _ in results]
        if after != board:
            yield after, sum(score for _, score in results)
        board = rotated(board)


def empty_cells(board):
    return [(r, c) for r in range(4) for c in range(4) if board[r][c] == 0]


def expected_value(board, depth):
    cells = empty_cells(board)
    if depth == 0:
        roughness = sum(abs(row[c] - row[c + 1]) for row in board for c in range(3))
        return 40 * len(cells) - roughness / 8
    total = 0
    for r, c in cells:
        for tile, chance in ((2, 0.9), (4, 0.1)):
            board[r][c] = tile
            values = [score + expected_value(after, depth - 1) for after, score in moves(board)]
            total += chance * max(values, default=-1000)
        board[r][c] = 0
    return total / len(cells)


def run(n):
    rng = random.Random(2048)
    board = [[0] * 4 for _ in range(4)]
    points = 0
    for _ in range(n):
        r, c = rng.choice(empty_cells(board))
        board[r][c] = 2 if rng.random() < 0.9 else 4
        options = list(moves(board))
        if not options:
            board = [[0] * 4 for _ in range(4)]
            continue
        board, score = max(options, key=lambda option: option[1] + expected_value(option[0], 1))
        points += score
    return points
