"""Many hosts that answer late, and some that never do, in one cheap process.

usage: slow_server.py PORT PAGES LATENCY STALLED_IN_TEN STALLED LOG ADDRESS...

STALLED is what those hosts never answer: "pages", or "all" for their robots.txt too.
"""

import asyncio
import sys
import time

from benchmarks.sites import synthetic_page

port, pages, latency, stalled_in_ten, stalled, log_path, *addresses = sys.argv[1:]
STALLED = {address for number, address in enumerate(addresses) if number % 10 < int(stalled_in_ten)}
NOT_FOUND = b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n"


def reply(body):
    return b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nContent-Length: %d\r\n\r\n%b" % (len(body), body)


REPLIES = {b"/p/%d.html" % n: reply(synthetic_page(n, int(pages)).encode()) for n in range(int(pages))}


class Host(asyncio.Protocol):
    def __init__(self, log):
        self.log = log

    def connection_made(self, transport):
        self.transport, self.address = transport, transport.get_extra_info("sockname")[0]

    def data_received(self, request):
        target = request.split(b" ", 2)[1]
        self.log.write(f"{time.time()} {self.address}\n")
        if self.address not in STALLED or (stalled == "pages" and target == b"/robots.txt"):
            answer = REPLIES.get(target, NOT_FOUND)
            asyncio.get_running_loop().call_later(float(latency), self.transport.write, answer)


async def main(log):
    await asyncio.get_running_loop().create_server(lambda: Host(log), addresses, int(port))
    # Bounded, should the benchmark be killed.
    await asyncio.sleep(1800)


with open(log_path, "w", buffering=1) as file:
    asyncio.run(main(file))
