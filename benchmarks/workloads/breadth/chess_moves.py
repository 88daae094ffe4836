"""Counts the legal move sequences from the opening position, without castling or en passant."""

from __future__ import annotations

from enum import Enum
from typing import Iterator, NamedTuple, Optional

KNIGHT = [(1, 2), (2, 1), (2, -1), (1, -2), (-1, -2), (-2, -1), (-2, 1), (-1, 2)]
STRAIGHT = [(1, 0), (0, 1), (-1, 0), (0, -1)]
DIAGONAL = [(1, 1), (1, -1), (-1, 1), (-1, -1)]
STEPS = {"N": KNIGHT, "B": DIAGONAL, "R": STRAIGHT, "Q": STRAIGHT + DIAGONAL, "K": STRAIGHT + DIAGONAL}


class Color(Enum):
    WHITE = 1
    BLACK = -1

    def other(self) -> Color:
        return Color.BLACK if self is Color.WHITE else Color.WHITE


class Piece(NamedTuple):
    kind: str
    color: Color


class Move(NamedTuple):
    start: tuple[int, int]
    end: tuple[int, int]
    promotion: Optional[str] = None


def on_board(row: int, col: int) -> bool:
    return 0 <= row < 8 and 0 <= col < 8


class Board:
    def __init__(self) -> None:
        self.squares: list[list[Optional[Piece]]] = [[None] * 8 for _ in range(8)]
        for col, kind in enumerate("RNBQKBNR"):
            self.squares[0][col] = Piece(kind, Color.WHITE)
            self.squares[1][col] = Piece("P", Color.WHITE)
            self.squares[6][col] = Piece("P", Color.BLACK)
            self.squares[7][col] = Piece(kind, Color.BLACK)
        self.kings = {Color.WHITE: (0, 4), Color.BLACK: (7, 4)}
        self.turn = Color.WHITE
        self.history: list[tuple[Move, Piece, Optional[Piece]]] = []

    def pawn_moves(self, row: int, col: int, color: Color) -> Iterator[Move]:
        ahead = row + color.value
        promotion = "Q" if ahead in (0, 7) else None
        if self.squares[ahead][col] is None:
            yield Move((row, col), (ahead, col), promotion)
            home = 1 if color is Color.WHITE else 6
            if row == home and self.squares[ahead + color.value][col] is None:
                yield Move((row, col), (ahead + color.value, col))
        for side in (col - 1, col + 1):
            if on_board(ahead, side):
                target = self.squares[ahead][side]
                if target is not None and target.color != color:
                    yield Move((row, col), (ahead, side), promotion)

    def moves(self) -> Iterator[Move]:
        for row, rank in enumerate(self.squares):
            for col, piece in enumerate(rank):
                if piece is None or piece.color != self.turn:
                    continue
                if piece.kind == "P":
                    yield from self.pawn_moves(row, col, piece.color)
                    continue
                for dr, dc in STEPS[piece.kind]:
                    r, c = row + dr, col + dc
                    while on_board(r, c):
                        target = self.squares[r][c]
                        if target is None or target.color != piece.color:
                            yield Move((row, col), (r, c))
                        if target is not None or piece.kind in "NK":
                            break
                        r, c = r + dr, c + dc

    def attacked(self, square: tuple[int, int], by: Color) -> bool:
        row, col = square
        for dr, dc in KNIGHT:
            if on_board(row + dr, col + dc) and self.squares[row + dr][col + dc] == Piece("N", by):
                return True
        for steps, sliders in ((STRAIGHT, "RQ"), (DIAGONAL, "BQ")):
            for dr, dc in steps:
                r, c, distance = row + dr, col + dc, 1
                while on_board(r, c):
                    piece = self.squares[r][c]
                    if piece is not None:
                        if piece.color == by:
                            if piece.kind in sliders or (distance == 1 and piece.kind == "K"):
                                return True
                            if distance == 1 and piece.kind == "P" and dc and dr == -by.value:
                                return True
                        break
                    r, c, distance = r + dr, c + dc, distance + 1
        return False

    def push(self, move: Move) -> None:
        (r0, c0), (r1, c1) = move.start, move.end
        piece = self.squares[r0][c0]
        assert piece is not None
        self.history.append((move, piece, self.squares[r1][c1]))
        self.squares[r0][c0] = None
        self.squares[r1][c1] = Piece(move.promotion, piece.color) if move.promotion else piece
        if piece.kind == "K":
            self.kings[piece.color] = move.end
        self.turn = self.turn.other()

    def pop(self) -> None:
        move, piece, captured = self.history.pop()
        self.squares[move.start[0]][move.start[1]] = piece
        self.squares[move.end[0]][move.end[1]] = captured
        if piece.kind == "K":
            self.kings[piece.color] = move.start
        self.turn = self.turn.other()


def perft(board: Board, depth: int) -> int:
    if depth == 0:
        return 1
    count = 0
    mover = board.turn
    for move in list(board.moves()):
        board.push(move)
        if not board.attacked(board.kings[mover], board.turn):
            count += perft(board, depth - 1)
        board.pop()
    return count


def run(n: int) -> int:
    return perft(Board(), n)
