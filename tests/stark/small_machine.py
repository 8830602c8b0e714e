"""A machine of five tables. Each step adds a word to an accumulator, or multiplies it by one."""

import numpy as np

from jaxalg import stark
from jaxalg.stark import KoalaBear, first, last, receive, send, transition


def tables_of(program, steps, word):
    """The program has rows (multiplies, operand), and starts again at its end. Words wrap."""

    def cpu(row, next_row, public):
        place, multiplies, operand, value, result = row
        return {
            "start": first([place, value - public[0]]),
            "fetch": send("program", [place, multiplies, operand, next_row[0]]),
            "add": send("add", [value, operand, result], 1 - multiplies),
            "multiply": send("multiply", [value, operand, result], multiplies),
            "go on": transition(next_row[3] - result),
            "end": last(result - public[1]),
        }

    def instructions(row, next_row, public):
        return [receive("program", [row.fixed, next_row.fixed[0]], row[0])]

    def adder(row, next_row, public):
        a, b, low, carry, is_used = row
        bits = [x * (x - 1) for x in (carry, is_used)]
        messages = [receive("add", row[:3], is_used), send("word", low)]
        return [bits, a + b - low - word * carry, messages]

    def multiplier(row, next_row, public):
        a, b, low, high, is_used = row
        messages = [receive("multiply", row[:3], is_used), send("word", low), send("word", high)]
        return [is_used * (is_used - 1), a * b - low - word * high, messages]

    def words(row, next_row, public):
        return [receive("word", row.fixed, row[0])]

    listing, alone = KoalaBear(np.c_[np.arange(len(program)), program].T), {"opens_next": False}
    return [
        stark.Table(cpu, steps, 5),
        stark.Table(instructions, len(program), 1, fixed=listing, **alone),
        stark.Table(adder, range(steps + 1), 5, **alone),
        stark.Table(multiplier, range(steps + 1), 5, **alone),
        stark.Table(
            words, word, 1, fixed=KoalaBear([range(word)]), opens_next_fixed=False, **alone
        ),
    ]


def run(program, steps, word, start):
    """The traces and the public values. The program's length must divide the steps."""
    places, values = np.arange(steps) % len(program), [start]
    multiplies, operands = np.array(program)[places].T
    for is_product, x in zip(multiplies.tolist(), operands.tolist(), strict=True):
        values.append((values[-1] * x if is_product else values[-1] + x) % word)
    before, after = np.array(values[:-1]), np.array(values[1:])
    overflows = np.where(multiplies, before * operands, before + operands) // word

    def unit(is_own):
        used = np.array([before, operands, after, overflows, is_own])[:, is_own]
        rows = max(1 << (used.shape[1] - 1).bit_length(), 2)
        return np.pad(used, [(0, 0), (0, rows - used.shape[1])])

    adder, multiplier = unit(multiplies == 0), unit(multiplies == 1)
    checked = np.bincount(np.r_[adder[2], multiplier[2], multiplier[3]], minlength=word)
    cpu = [places, multiplies, operands, before, after]
    traces = cpu, [np.bincount(places)], adder, multiplier, [checked]
    return [KoalaBear(np.array(x)) for x in traces], [[start, values[-1]], [], [], [], []]


def random_program(length, word):
    """A quarter of it multiplies, by odd words."""
    operands = np.random.default_rng(0).integers(0, word, length) | 1
    return np.c_[np.arange(length) % 4 == 3, operands]
