"""What every part of the runner shares: encoding, interrupts, import hooks, the asyncio loop."""
