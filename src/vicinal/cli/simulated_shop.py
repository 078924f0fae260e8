"""Simulates a shop, whose customers tend to leave after a slow delivery or a faulty product."""

import numpy as np
import polars as pl

_FIRST_DAY = np.datetime64("2024-01-01")
_PRODUCTS = 40
_CATEGORIES = ["garden", "kitchen", "tools", "toys"]


def shop_tables(customers: int = 1200, days: int = 540, seed: int = 0) -> dict[str, pl.DataFrame]:
    random = np.random.default_rng(seed)
    joined = np.sort(random.integers(days - 30, size=customers))
    orders_a_day = random.gamma(4, 0.02, customers)
    is_faulty = np.arange(_PRODUCTS) % 10 == 0
    prices = random.lognormal(3, 0.6, _PRODUCTS).round(2)

    has_left = np.zeros(customers, bool)
    by_day = []
    for day in range(days):
        is_buying = (joined <= day) & ~has_left & (random.random(customers) < orders_a_day)
        buyers = np.flatnonzero(is_buying)
        products = random.integers(_PRODUCTS, size=len(buyers))
        wait = 1 + random.geometric(0.4, len(buyers))
        stars = np.rint(random.normal(4.3 - 2.5 * is_faulty[products], 0.7)).clip(1, 5)
        has_left[buyers] = random.random(len(buyers)) < 0.01 + 0.5 * (stars < 3) + 0.2 * (wait > 6)
        by_day.append([np.full(len(buyers), day), buyers, products, wait, stars.astype(int)])
    day, buyer, product, wait, stars = np.hstack(by_day)

    order = 1 + np.arange(len(day))
    delivered = pl.Series(_FIRST_DAY + day + wait).set(pl.Series(day + wait >= days), None)
    orders = {"id": order, "customer_id": 1 + buyer, "product_id": 1 + product}
    orders |= {"placed_at": _FIRST_DAY + day, "delivered_at": delivered}
    orders |= {"amount": (prices[product] * random.integers(1, 4, len(day))).round(2)}
    reviews = pl.DataFrame({"order_id": order, "written_at": delivered, "stars": stars})
    return {
        "customers": pl.DataFrame(
            {
                "id": 1 + np.arange(customers),
                "joined_at": _FIRST_DAY + joined,
                "region": random.choice(["north", "east", "south", "west"], customers),
                "total_spent": np.bincount(buyer, orders["amount"], customers).round(2),
            }
        ),
        "products": pl.DataFrame(
            {
                "id": 1 + np.arange(_PRODUCTS),
                "category": random.choice(_CATEGORIES, _PRODUCTS),
                "price": prices,
            }
        ),
        "orders": pl.DataFrame(orders),
        "reviews": reviews.filter(random.random(len(day)) < 0.7).drop_nulls(),
    }
