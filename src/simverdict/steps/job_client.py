"""What a rule's shell command runs: `python -S -P job_client.py simverdict.steps CACHE MODULE:FUNCTION PATH...`.

It hands the job to the job server if there is one, and else becomes `python -m simverdict.steps`. Each job waits for
it to start, so it imports only what is built into Python.
"""

import _socket
import marshal
import os
import sys

JOB_SERVER = "SIMVERDICT_JOB_SERVER"
KILLED = -9
STREAMS = b"".join(number.to_bytes(4, sys.byteorder) for number in (0, 1, 2))


def main(module: str, *arguments: str) -> int:
    """Run a job, and return its exit status."""
    server = _socket.socket(_socket.AF_UNIX)
    if JOB_SERVER not in os.environ or server.connect_ex(os.environ[JOB_SERVER]):
        os.execv(sys.executable, [sys.executable, "-P", "-m", module, *arguments])
    server.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, STREAMS)])
    server.sendall(marshal.dumps((os.getcwd(), dict(os.environ), arguments)))  # noqa: PTH109
    server.shutdown(_socket.SHUT_WR)
    status = int.from_bytes(answer, signed=True) if (answer := server.recv(1)) else KILLED
    if status < 0:  # end as the fork did, for the shell to report
        import signal

        if status != KILLED:
            signal.signal(-status, signal.SIG_DFL)
        signal.raise_signal(-status)
    return status


if __name__ == "__main__":
    os._exit(main(*sys.argv[1:]))
