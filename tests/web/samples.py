"""Seeded tables for the dashboard's tests and its screenshot. No real customer is in them."""

import math
import random

PLANS = {"monthly": 1.1, "yearly": -0.6, "two years": -1.6}
REGIONS = ["north", "south", "east", "west"]


def customers(count, seed=1):
    """Customers leave early on, on short plans, at high prices and after many calls."""
    draw = random.Random(seed)
    rows = []
    for number in range(count):
        tenure = min(72, 1 + int(draw.expovariate(1 / 22)))
        price = round(draw.gauss(62, 18), 2)
        calls = sum(draw.random() < 0.2 for _ in range(9))
        plan = draw.choices(list(PLANS), [5, 3, 2])[0]
        score = 0.8 + PLANS[plan] - 1.3 * math.log(tenure) + 0.026 * price * max(calls - 1, 0)
        leaves = draw.random() < 1 / (1 + math.exp(-1.4 * score))
        rows.append(
            {
                "customer_id": 10001 + number,
                "tenure": tenure,
                "price": price,
                "calls": calls,
                "plan": plan,
                "region": draw.choice(REGIONS),
                "age": draw.randint(18, 80) if draw.random() > 0.08 else "",
                "joined": f"2024-{draw.randint(1, 12):02}-{draw.randint(1, 28):02}",
                "outcome": "leaves" if leaves else "stays",
            }
        )
    return rows
