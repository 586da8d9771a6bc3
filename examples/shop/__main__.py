"""`python -m examples.shop postgresql://…`: some faulty calls, in an empty database."""

import contextlib
import os
import sys
from pathlib import Path

import didso
from examples.shop.payments import TOKEN, Service
from examples.shop.shop import Shop

CALLS = [
    ("stops after three", "ship_orders", {"ids": [1, 2, 3, 4, 5]}),
    ("returns an old order", "add_order", {"order": {"customer": "sam", "sku": "mug"}}),
    ("drops nulls", "update_ticket", {"ticket_id": 7, "fields": {"state": "shut", "tag": None}}),
    ("", "update_profile", {"customer": "sam", "fields": {"tier": "gold"}}),
    ("skips the charge", "cancel_and_void", {"order_id": 2}),
    ("forgets its WHERE", "cancel_order", {"order_id": 1}),
]

if len(sys.argv) != 2:
    sys.exit(__doc__)
with Service() as service, contextlib.closing(Shop(sys.argv[1], service.url)) as shop:
    os.environ.update(SHOP_DATABASE=sys.argv[1], SHOP_API=service.url, SHOP_TOKEN=TOKEN)
    with didso.Verifier.from_file(Path(__file__).with_name("didso.toml")) as verifier:
        for shop.bug, tool, args in CALLS:
            print(verifier.call(tool, args, getattr(shop, tool)).verdict.explain(), end="\n\n")
