"""Solves sudokus by backtracking, filling first the cell that has the fewest candidates."""

PUZZLES = [
    "003020600900305001001806400008102900700000008006708200002609500800203009005010300",
    "200080300060070084030500209000105408000000000402706000301007040720040060004010003",
    "000000907000420180000705026100904000050000040000507009920108000034059000507000000",
    "100007090030020008009600500005300900010080002600004000300000010040000007007000300",
]


def parse(text):
    return [[int(c) for c in text[r * 9:r * 9 + 9]] for r in range(9)]


def candidates(grid, row, col):
    used = set(grid[row])
    used.update(grid[r][col] for r in range(9))
    top, left = row - row % 3, col - col % 3
    for r in range(top, top + 3):
        for c in range(left, left + 3):
            used.add(grid[r][c])
    return [digit for digit in range(1, 10) if digit not in used]


def solve(grid, stats):
    best = None
    for row in range(9):
        for col in range(9):
            if grid[row][col] == 0:
                options = candidates(grid, row, col)
                if not options:
                    return False
                if best is None or len(options) < len(best[2]):
                    best = (row, col, options)
    if best is None:
        return True
    row, col, options = best
    for digit in options:
        stats["guesses"] += 1
        grid[row][col] = digit
        if solve(grid, stats):
            return True
    grid[row][col] = 0
    return False


def is_valid(grid):
    units = grid + [list(column) for column in zip(*grid)]
    return all(sorted(unit) == list(range(1, 10)) for unit in units)


def run(n):
    stats = {"guesses": 0}
    checksum = 0
    for i in range(n):
        text = PUZZLES[i % len(PUZZLES)]
        grid = parse(text[::-1] if i // len(PUZZLES) % 2 else text)
        if solve(grid, stats) and is_valid(grid):
            checksum += int("".join(map(str, grid[0][:3])))
    return checksum + stats["guesses"]
