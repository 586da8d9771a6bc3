"""The libraries that signatures need, or how to install them."""

from didso.core.errors import Error

try:
    import jwt
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives.asymmetric.ed25519 import (
        Ed25519PrivateKey,
        Ed25519PublicKey,
    )
    from cryptography.hazmat.primitives.serialization import load_pem_public_key
except ImportError as error:
    raise Error(f'signatures need two libraries ({error}): pip install "didso[signing]"') from None

__all__ = [
    "Ed25519PrivateKey",
    "Ed25519PublicKey",
    "UnsupportedAlgorithm",
    "jwt",
    "load_pem_public_key",
]
