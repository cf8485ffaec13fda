"""Makes this folder a package, so that mypy can tell its compare.py from that of bench/peers."""
