"""A TCP proxy on loopback that breaks on request, to stand between Priora and a test's own server."""

import asyncio
import socket
import threading
from contextlib import suppress

import sqlalchemy as sa


class Proxy:
    """Forwards to the server in a database's URL. `url` is the same database through the proxy."""

    def __init__(self, url):
        target = sa.make_url(url)
        self._target = target.host, target.port or (3306 if target.drivername == "mysql" else 5432)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self.url = target.set(host="127.0.0.1", port=self.port).render_as_string(hide_password=False)
        self._open, self._lost = set(), set()  # of connections, each a pair of stream writers
        self._is_refusing = self._is_losing = False
        self._trigger = None
        self._flowing, self._stopping = asyncio.Event(), asyncio.Event()
        self._flowing.set()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(
            target=self._loop.run_until_complete, args=[self._serve()], daemon=True
        )

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self.drop()
        self._loop.call_soon_threadsafe(self._stopping.set)
        self._thread.join()
        self._loop.close()

    def drop(self):
        """Reset every connection, and each new one."""

        def drop():
            self._is_refusing = True
            for connection in self._open:
                for writer in connection:
                    writer.transport.abort()

        self._run(drop)

    def pause(self):
        """Deliver nothing until `heal`, as when the server is frozen."""
        self._run(self._flowing.clear)

    def lose(self):
        """Never deliver anything on the connections made before `heal`, not even that one end has closed."""

        def lose():
            self._is_losing = True
            self._lost |= self._open

        self._run(lose)

    def lose_after(self, sent):
        """Lose the one connection on which a client next sends these bytes, once they are delivered."""
        self._trigger = sent

    def heal(self):
        def heal():
            self._is_refusing = self._is_losing = False
            self._flowing.set()

        self._run(heal)

    def _run(self, action):
        async def run():
            action()

        asyncio.run_coroutine_threadsafe(run(), self._loop).result()

    async def _serve(self):
        async with await asyncio.start_server(self._accept, sock=self._listener):
            await self._stopping.wait()
            self._flowing.set()
            await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()}, return_exceptions=True)

    async def _accept(self, from_client, to_client):
        with suppress(OSError):
            from_server, to_server = await asyncio.open_connection(*self._target)
            connection = to_client, to_server
            self._open.add(connection)
            if self._is_losing:
                self._lost.add(connection)
            if not self._is_refusing:
                await asyncio.gather(
                    self._pipe(from_client, to_server, connection),
                    self._pipe(from_server, to_client, connection),
                )
            self._open.discard(connection)
            self._lost.discard(connection)
            to_server.transport.abort()
        to_client.transport.abort()

    async def _pipe(self, reader, writer, connection):
        with suppress(OSError):
            while data := await reader.read(1 << 16):
                await self._flowing.wait()
                if connection not in self._lost and not writer.is_closing():
                    writer.write(data)
                if self._trigger and self._trigger in data:
                    self._trigger = None
                    self._lost.add(connection)
        await self._flowing.wait()
        if connection not in self._lost:
            writer.close()
