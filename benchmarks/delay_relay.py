"""Passes TCP connections on to a port on loopback, with a delay in each direction.

usage: delay_relay.py ADDRESS PORT SECONDS
"""

import asyncio
import sys
from contextlib import suppress

address, port, delay = sys.argv[1], int(sys.argv[2]), float(sys.argv[3])


async def pass_on(reader, writer):
    loop = asyncio.get_running_loop()
    with suppress(OSError):
        while data := await reader.read(65536):
            loop.call_later(delay, lambda data=data: writer.is_closing() or writer.write(data))
    loop.call_later(delay, writer.close)


async def relay(reader, writer):
    server_reader, server_writer = await asyncio.open_connection("127.0.0.1", port)
    await asyncio.gather(pass_on(reader, server_writer), pass_on(server_reader, writer))


async def main():
    await asyncio.start_server(relay, address, port)
    # Bounded, should the benchmark be killed.
    await asyncio.sleep(1800)


asyncio.run(main())
