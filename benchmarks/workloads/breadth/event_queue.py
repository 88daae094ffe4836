"""A discrete-event simulation of patients who pass through the stations of a clinic."""

from __future__ import annotations

import heapq
import itertools
import random
from abc import ABC, abstractmethod
from collections import deque
from dataclasses import dataclass, field


@dataclass
class Patient:
    arrived: float
    visits: list[str] = field(default_factory=list)


@dataclass
class Station:
    name: str
    servers: int
    mean_time: float
    routes: list[tuple[float, str]]
    busy: int = 0
    waiting: deque[Patient] = field(default_factory=deque)
    longest_queue: int = 0


class Event(ABC):
    @abstractmethod
    def happen(self, sim: Simulation) -> None: ...


class Arrival(Event):
    def happen(self, sim: Simulation) -> None:
        sim.send(Patient(sim.now), sim.stations["desk"])
        sim.schedule(sim.rng.expovariate(1.0), Arrival())


class Finished(Event):
    def __init__(self, station: Station, patient: Patient) -> None:
        self.station = station
        self.patient = patient

    def happen(self, sim: Simulation) -> None:
        station = self.station
        station.busy -= 1
        self.patient.visits.append(station.name)
        if station.waiting:
            sim.send(station.waiting.popleft(), station)
        roll = sim.rng.random()
        following = next((name for bound, name in station.routes if roll < bound), None)
        if following is None:
            sim.stays.append(sim.now - self.patient.arrived)
            sim.visits += len(self.patient.visits)
        else:
            sim.send(self.patient, sim.stations[following])


class Simulation:
    def __init__(self, stations: list[Station], seed: int) -> None:
        self.stations = {station.name: station for station in stations}
        self.rng = random.Random(seed)
        self.now = 0.0
        self.agenda: list[tuple[float, int, Event]] = []
        self.serials = itertools.count()
        self.stays: list[float] = []
        self.visits = 0

    def schedule(self, delay: float, event: Event) -> None:
        heapq.heappush(self.agenda, (self.now + delay, next(self.serials), event))

    def send(self, patient: Patient, station: Station) -> None:
        if station.busy < station.servers:
            station.busy += 1
            self.schedule(self.rng.expovariate(1 / station.mean_time), Finished(station, patient))
        else:
            station.waiting.append(patient)
            station.longest_queue = max(station.longest_queue, len(station.waiting))

    def run_until(self, end: float) -> None:
        while self.agenda and self.now < end:
            self.now, _, event = heapq.heappop(self.agenda)
            event.happen(self)


def run(n: int) -> float:
    sim = Simulation([
        Station("desk", 2, 1.5, [(0.7, "nurse"), (1.0, "doctor")]),
        Station("nurse", 5, 6, [(0.5, "doctor"), (0.7, "lab")]),
        Station("doctor", 12, 11, [(0.25, "lab"), (0.6, "pharmacy")]),
        Station("lab", 8, 18, [(0.8, "doctor")]),
        Station("pharmacy", 2, 4, []),
    ], seed=4)
    sim.schedule(0, Arrival())
    sim.run_until(n)
    queues = sum(station.longest_queue for station in sim.stations.values())
    return sum(sim.stays) / len(sim.stays) + max(sim.stays) + sim.visits + queues
