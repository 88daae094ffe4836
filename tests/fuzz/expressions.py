"""The expressions of the general grammar, by the kind of their value."""

from fuzz.notation import lines

EXPRESSIONS = {
    "int": lines("""
        ($int $operator $int)
        ($int $operator $int)
        ($int $operator $int)
        ($int $operator $int)
        ($int $operator $int)
        ($int $operator $int)
        ($small $operator $int)
        (@int $operator $small)
        (@int // $int)
        (@int % $int)
        ($int // $step)
        ($int % 1009)
        ($int * $int % 1000003)
        ($int & $int)
        ($int & 7)
        ($int | $int)
        ($int ^ $int)
        ($int >> $small)
        ($int >> @int)
        ($int << $small)
        ($int ** 2)
        (-$int)
        (~$int)
        ($bool + $int)
        ($int if $bool else $int)
        (@int $operator @int if @int $relation @int else $small)
        ($int or $int)
        ($int and $int)
        (!int := $int)
        abs($int)
        min($int, $int)
        max($int, $int)
        divmod($int, $int)[$index]
        int($number)
        round($float)
        math.floor($number)
        int($text)
        ord($text[$index])
        $text.find($text)
        $text.count($text)
        len($text)
        len($ints)
        len($table)
        len($set)
        len($range)
        sum($ints)
        sum($stream)
        sum($$int for ?int1 in $range)
        max($ints, default=$int)
        min($ints, key=$function)
        @ints[$index]
        @ints[$index]
        $ints[$int]
        @ints.pop()
        @ints.index($int)
        @ints.count($int)
        @grid[$index][$index]
        $pair[0]
        $pair[$index]
        $row[$index]
        @table[$small]
        $table.get($int, $int)
        @table.pop($small, $int)
        @table.setdefault($small, $int)
        ($maybe or $int)
        (@maybe + $int)
        (@maybe1 if @maybe1 is not None else $int)
        (@anything1 if type(@anything1) is int else $int)
        $vec.a
        $span.low
        $cell.value
        $cell.value
        $link.value
        $cell.bump($int)
        $cell.double
        $cell.late
        $shape.size
        $shape.act($int)
        $function($int)
        next($stream, $int)
        next(@stream)
        @ints1[$int % len(@ints1)]
        @ints1[$int % len(@ints1)]
        @queue.popleft()
        @queue[$index]
        $colour.value
        len(@atlas)
        Box($int).held
        gather($int, *$ints[:3], last=$int)
        gather(*$pair)
        gather(**{"first": $int, "last": $int})
        $tree.total()
        $tally.count
        $tally[$index]
        $tallies.index($tally)
        $tally.scale
        Tally.of($ints).count
        heapq.heappop(@ints)
        bisect.bisect(sorted($ints), $int)
        functools.reduce(lambda ?int1, ?int2: $$int, $stream, $int)
        Counter($ints)[$int]
        getattr($cell, "late", $int)
        CALL
        CALL
    """),
    "small": ["(@int % 5)", "(@int & 3)", "len(@ints[:6])", "min(abs(@int), 6)"],
    "index": lines("""
        @int
        @int
        (@int + $step)
        (@int - 1)
        (@int * 2)
        (-@int)
        ($small - @int)
        (@int + @int)
        $small
        (len(@ints) - 1)
    """),
    "float": lines("""
        ($float $operator $float)
        ($float $operator $number)
        ($int $operator $float)
        ($number / $number)
        ($int / $int)
        ($float // $number)
        ($float % $number)
        ($float ** 2)
        (-$float)
        ($float if $bool else $float)
        abs($float)
        float($number)
        max($float, $float)
        math.sqrt($number)
        @floats[$index]
        sum($floats, 0.0)
        $vec.b
        CALL
    """),
    "number": lines("""
        ($int if $bool else $float)
        ($number $operator $number)
        ($number // $number)
        ($number % $number)
        (-$number)
        abs($number)
        min($number, $number)
        sum($floats)
        $shape.weight()
        CALL
    """),
    "bool": lines("""
        (@int $relation $int)
        (@int $relation $small)
        (@int $relation len(@ints))
        ($int $relation $int $relation $int)
        ($number $relation $number)
        ($int $relation $float)
        ($text $relation $text)
        ($pair $relation $pair)
        ($ints $relation $ints)
        ($span == $span)
        ($maybe == $maybe)
        ($anything == $int)
        ($anything < $number)
        ($colour is $colour)
        ($tree == $tree)
        isinstance($tree, Leaf)
        ($tally $relation $tally)
        bool($tally)
        ($tally in $tallies)
        hasattr($cell, "late")
        ($pair in $atlas)
        ($int in $queue)
        (not $bool)
        (not $anything)
        ($bool and $bool)
        ($bool or $bool)
        ($bool ^ $bool)
        (@maybe is None)
        (@link is not None)
        ($cell is $link)
        (@ints is @ints)
        ($int in $ints)
        ($int in $range)
        ($small in $table)
        ($int not in $set)
        ($set <= $set)
        ($text in $text)
        $text.startswith($text)
        isinstance($anything, int)
        isinstance($anything, (str, Vec))
        isinstance($shape, Left)
        any($$bool for ?int1 in $stream)
        all($$bool for ?int1 in $ints)
        CALL
    """),
    "maybe": ["($int if $bool else None)", "$table.get($small)", "next($stream, None)", "CALL"],
    "anything": lines("""
        ($anything if $bool else $anything)
        ($anything or $anything)
        ($anything and $anything)
        @things[$index]
        ($anything + $anything)
        ($anything * $small)
        (-$anything)
        $anything[$index]
        $box.held
        $box.swap($anything)
        Box($anything).swap($anything)
        $colour
        $tree
        ($anything, $anything)
        ($anything, $anything)[$index]
        (lambda: $anything)()
        $maybe
        $number
        $shape
        CALL
    """),
    "text": lines("""
        ($text + $text)[:20]
        ($text * $small)[:20]
        $text[$index]
        $text[$index:$index]
        $text[::$step]
        str($int)
        str($maybe)
        repr($number)
        repr($pair)
        (str($ints)[:20])
        '{}:{:>4}'.format($int, $text)[:20]
        ('%d %s' % ($int, $text))[:20]
        f"{@int}-{@text}"[:20]
        f"{@float:.2f}{@int:04d}"[:20]
        $text.upper()
        $text.strip()
        $text.replace($text, $text)[:20]
        $text.join($texts)[:20]
        @texts[$index]
        $colour.name
        repr($tree)[-20:]
        type($anything).__name__
        CALL
    """),
    "pair": ["divmod($int, $int)", "$pair[::-1]", "($pair if $bool else $pair)", "CALL"],
    "row": ["($row + $pair)[:8]", "$row[$index:]", "(*$pair, $int)", "($row if $bool else ())"],
    "ints": lines("""
        []
        ([$int] * $small)
        ($ints + $ints)[:12]
        [*$ints, $int][:12]
        $ints[$index:$index]
        $ints[::$step]
        ($ints if $bool else $ints)
        [$$int for ?int1 in $range]
        [$$int for ?int1 in @ints[:8] if $$bool]
        [$$int for ?int1 in $range for ?int2 in range(?int1 % 3)]
        list($stream)
        list($table)
        list($table.values())
        sorted($set)
        sorted($ints, key=$function)
        sorted($ints, reverse=$bool)
        @grid[$index]
        @groups[$text]
        @groups.setdefault($text, $ints)
        $cell.items
        list($queue)
        Box($ints).held
        CALL
    """),
    "floats": ["[$$float for ?int1 in $range]", "([$float] * $small)", "@floats[::$step]"],
    "texts": ["$text.split()", "list($text)", "sorted($texts)", "list($groups)"],
    "things": ["[$$anything for ?int1 in $range]"],
    "grid": ["[$$ints for ?int1 in $range]", "([$ints] * $small)"],
    "table": lines("""
        {}
        {$$int: $$int for ?int1 in $range}
        dict(zip($ints, $ints))
        ($table | $table)
        $table.copy()
    """),
    "set": ["set($ints)", "{$$int for ?int1 in $range}", "($set | $set)", "($set - $set)"],
    "vec": ["($vec + $vec)", "replace($vec, a=$int)", "($vec if $bool else $vec)", "CALL"],
    "span": ["Span(*$pair)", "$span._replace(high=$int)"],
    "cell": lines("""
        Cell($int, $link)
        ($cell if $bool else $cell)
        ($link or $cell)
        @cells[$index]
        @atlas.setdefault($pair, $cell)
        Box($cell).held
        CALL
    """),
    "colour": ["Colour($small % 4)", "($colour if $bool else $colour)", "CALL"],
    "tree": lines("""
        Fork($tree, $tree)
        Fork($tree, $tree).right
        $tree.doubled()
        ($tree if $bool else $tree)
        CALL
    """),
    "tally": ["($tally + $int)", "($int + $tally)", "max($tallies)", "@tallies[$index]", "CALL"],
    "tallies": ["sorted($tallies, key=lambda ?tally1: $$int)", "[$$tally for ?int1 in $range]"],
    "queue": ["deque($range, 4)", "@queue.copy()"],
    "box": ["Box($box.held)", "($box if $bool else $box)", "CALL"],
    "link": ["@atlas.get($pair)", "$cell.next", "($cell if $bool else None)", "CALL"],
    "cells": ["[$$cell for ?int1 in $range]"],
    "shape": ["($shape if $bool else $shape)", "[$shape, $shape, $shape][$index]", "CALL"],
    "function": lines("""
        (lambda ?int1: $$int)
        (lambda ?int1, ?int2=$int: $$int)
        ($function if $bool else $function)
        $cell.bump
        $shape.act
        CLOSURE
        CLOSURE
    """),
    "stream": lines("""
        ($$int for ?int1 in $range)
        ($$int for ?int1 in $stream if $$bool)
        iter($range)
        iter($row)
        reversed($ints)
        map($function, $range)
        filter($function, $row)
        Countdown($small)
        iter($tally)
        $tree.leaves()
        itertools.chain($stream, $range)
        itertools.islice($stream, $small)
        itertools.accumulate($stream)
        (?int1 - ?int2 for ?int1, ?int2 in zip($stream, $stream))
        (?function1($int) for ?function1 in [(lambda v: v + ?int2) for ?int2 in $range])
        GENERATOR
        GENERATOR
        GENERATOR
    """),
    "range": lines("""
        range($small)
        range(len(@ints[:9]))
        range($step, $small)
        range($small, $step, $step)
        range(@int1, @int1 + $small)
        range(@int1 - $small, @int1)
        range(@int1, @int1 - $small, -1)
        range(max(@int, -4), min(@int, 9))
    """),
}
