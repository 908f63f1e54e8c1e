"""Accounts for the numbered messages of one flow, which has one sender and one receiver."""

from itertools import pairwise


def body(flow, number):
    """The same as Flow.java makes: up to 4 KiB, and now and then 96 KiB."""
    size = 96 * 1024 if number % 32 == 0 else 64 + number * 7919 % 4096
    unit = f"{number} {flow} ".encode()
    return (unit * (size // len(unit) + 1))[:size]


class Ledger:
    def __init__(self):
        self.sent = 0
        self.confirmed = set()
        # A dict, for the order of first arrivals.
        self.arrived = {}
        self.duplicates = 0
        self.unmarked = []
        self.damaged = []

    def note(self, event, number):
        match event:
            case "sent":
                self.sent = number
            case "confirmed":
                self.confirmed.add(number)
            case "damaged":
                self.damaged.append(number)
            case "received" | "redelivered" if number not in self.arrived:
                self.arrived[number] = None
            case "redelivered":
                self.duplicates += 1
            case "received":
                self.duplicates += 1
                self.unmarked.append(number)
            case _:
                raise ValueError(event)

    def missing(self):
        return sorted(self.confirmed.copy().difference(self.arrived.copy()))

    def faults(self):
        """The numbers that break a promise, by what is wrong with them."""
        arrived = list(self.arrived)
        # A send that was not confirmed may still be on its way when the next one is made.
        ordered = [number for number in arrived if number in self.confirmed]
        return {
            "lost": self.missing(),
            "invented": [number for number in arrived if not 1 <= number <= self.sent],
            "damaged": self.damaged,
            "out of order": [later for earlier, later in pairwise(ordered) if later < earlier],
            "repeated with no mark": self.unmarked,
        }
