"""The contracts of didso.toml, written in Python."""

import didso

_ORDER = didso.rows("db", "orders", id="{order_id}")
_WALLET = {"wallet": didso.rows("db", "wallets", customer="{customer}")}

CONTRACTS = {
    "cancel_order": didso.Contract(
        reads={"order": _ORDER},
        effect=lambda after: all(order["status"] == "cancelled" for order in after["order"]),
        may_change=["order.status", "order.updated_at"],
        watch=["db.orders"],
    ),
    "add_order": didso.Contract(
        reads={"orders": didso.rows("db", "orders", customer="{order.customer}")},
        creates="orders",
        effect=[
            lambda new, args: new["sku"] == args["order"]["sku"],
            lambda new, result: new["id"] == result["id"],
        ],
    ),
    "refund": didso.Contract(
        reads={"charge": didso.resource("api", "/charges/{charge_id}", unwrap="data")},
        effect=lambda before, after, args: (
            after.charge.refunded == before.charge.refunded + args.amount
        ),
        pending={"when": lambda after: after.charge.state == "processing", "within": "3d"},
    ),
    "cancel_and_void": didso.Contract(
        reads={
            "order": _ORDER,
            "charge": didso.resource("api", "/charges/{before.order[0].charge_id}", unwrap="data"),
        },
        effect={
            "cancelled": lambda after: after.order[0].status == "cancelled",
            "voided": lambda after: after.charge.state == "void",
        },
    ),
    "reprice": didso.Contract(
        reads={"products": didso.rows("db", "products", category="{category}")},
        effect=didso.each_row(
            "products", lambda row, old, args: abs(row.price - old.price * args.factor) <= 0.005
        ),
    ),
    "delete_product": didso.Contract(expect="db has no row in products where id = {product_id}"),
    "ship_orders": didso.Contract(
        reads={"orders": didso.rows("db", "orders", id="{ids}")},
        effect=didso.each_row("orders", lambda row: row.status == "shipped", keys="{ids}"),
    ),
    "update_ticket": didso.Contract(
        reads={"ticket": didso.resource("api", "/tickets/{ticket_id}", unwrap="data")},
        effect=didso.stored("ticket", "{fields}"),
    ),
    "update_profile": didso.Contract(
        reads={"profile": didso.resource("api", "/profiles/{customer}", unwrap="data")},
        effect=didso.stored(
            "profile", compare={"tier": "at:title caseless", "name": "trim", "call_at": "instant"}
        ),
    ),
    "add_credit": didso.Contract(
        reads=_WALLET,
        effect=lambda before, after, args: all(
            after.wallet[0][column] == before.wallet[0][column] + args.amount
            for column in ("credit", "points")
        ),
    ),
    "count_visit": didso.Contract(
        reads=_WALLET,
        effect=lambda before, after: after.wallet[0].visits == before.wallet[0].visits + 1,
    ),
}
