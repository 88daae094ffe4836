"""Two Monte Carlo models: an Ising magnet by Metropolis sampling, and the price of an option."""

import math
import random


class Magnet:
    def __init__(self, size, temperature):
        self.size = size
        self.temperature = temperature
        self.spins = [[1 if random.random() < 0.5 else -1 for _ in range(size)] for _ in range(size)]

    def field(self, i, j):
        s, size = self.spins, self.size
        return s[(i + 1) % size][j] + s[i - 1][j] + s[i][(j + 1) % size] + s[i][j - 1]

    def sweep(self):
        for i in range(self.size):
            for j in range(self.size):
                change = 2 * self.spins[i][j] * self.field(i, j)
                if change <= 0 or random.random() < math.exp(-change / self.temperature):
                    self.spins[i][j] *= -1

    def magnetisation(self):
        return abs(sum(sum(row) for row in self.spins)) / self.size ** 2


def price_path(spot, rate, volatility, steps):
    dt = 1 / steps
    for _ in range(steps):
        spot *= math.exp((rate - volatility ** 2 / 2) * dt + volatility * math.sqrt(dt) * random.gauss(0, 1))
        yield spot


def asian_option(paths, spot=100, strike=105, rate=0.03, volatility=0.25):
    payoffs = []
    for _ in range(paths):
        prices = list(price_path(spot, rate, volatility, 50))
        payoffs.append(max(sum(prices) / len(prices) - strike, 0))
    mean = sum(payoffs) / paths
    variance = sum((p - mean) ** 2 for p in payoffs) / (paths - 1)
    return math.exp(-rate) * mean, math.sqrt(variance / paths)


def run(n):
    random.seed(5)
    total = 0
    for temperature in (1.5, 2.27, 3):
        magnet = Magnet(48, temperature)
        for _ in range(n):
            magnet.sweep()
            total += magnet.magnetisation()
    price, error = asian_option(40 * n)
    return total + price + error
