"""HTTP probes and hooks, each with what its server does. RECORDING has what the Go kubelet sent and concluded."""

import gzip
import hashlib
import re
import ssl
from pathlib import Path

import hpack
from hyperframe import frame

from support.exchange_server import CLOSE_TLS, HOLD, PAUSE, REPEAT, RESET, Exchange, Tls

RECORDING = Path(__file__).parents[1] / "fixtures" / "go_kubelet_http_exchanges.json"

STATUS = b"HTTP/1.1 200 OK\r\n"
END = b"Content-Length: 2\r\n\r\nok"
OK = STATUS + END
CHUNKED = STATUS + b"Transfer-Encoding: chunked\r\n\r\n"
HTTPS = {"scheme": "HTTPS"}
HTTP2 = Tls(protocols=("h2",))
BOTH_PROTOCOLS = Tls(protocols=("h2", "http/1.1"))


def outcome(verdict, output, requests):
    """What is compared. Other outputs are worded by Go's libraries, and the version in User-Agent may differ."""
    kept = output if output.startswith(("HTTP probe failed", "Probe terminated redirects")) else ""
    requests = [re.sub(r"(kube-\w+)/1\.\d+", r"\1/VERSION", request) for request in requests]
    return {"verdict": verdict, "output": _short(kept), "requests": [_short(request) for request in requests]}


def _short(text):
    return text if len(text) < 1000 else f"{text[:100]}... SHA-256 {hashlib.sha256(text.encode()).hexdigest()}"


def answers(*replies, **more):
    return Exchange(replies, **more)


def status(line):
    return answers(line + b"\r\n" + END)


def header(lines):
    return answers(STATUS + lines + b"\r\n" + END)


def moved(location, code=302, rest=b"Content-Length: 5\r\n\r\nmoved"):
    return b"HTTP/1.1 %d Moved\r\nLocation: %s\r\n%s" % (code, location, rest)


def path(text):
    return answers(OK, spec={"path": text})


def sending(*headers, **spec):
    return {"httpHeaders": [{"name": name, "value": value} for name, value in headers], **spec}


def secure(*replies, **tls):
    return Exchange(replies or (OK,), HTTPS, Tls(**tls))


def head2(code="200", *fields, end=False):
    block = hpack.Encoder().encode([*([(":status", code)] if code else ()), *fields], huffman=False)
    first, *rest = (block[at : at + 16384] for at in range(0, len(block), 16384))
    frames = [frame.HeadersFrame(1, first, flags=["END_STREAM"] if end else [])]
    frames += [frame.ContinuationFrame(1, part) for part in rest]
    frames[-1].flags.add("END_HEADERS")
    return b"".join(each.serialize() for each in frames)


def data2(data, end=True):
    return frame.DataFrame(1, data, flags=["END_STREAM"] if end else []).serialize()


def reset2(code):
    return frame.RstStreamFrame(1, code).serialize()


def goaway2(last_stream, code=0):
    return frame.GoAwayFrame(0, last_stream, code).serialize()


def http2(*replies, spec=None, tls=HTTP2):
    """Each reply is a list of steps, and follows the server's settings."""
    settings = frame.SettingsFrame(0).serialize() + frame.SettingsFrame(0, flags=["ACK"]).serialize()
    return Exchange(tuple([settings, *reply] for reply in replies), HTTPS | (spec or {}), tls)


def hook(*replies, **more):
    return Exchange(replies, hook=True, **more)


OK2 = [head2(end=True), HOLD]

STATUS_LINES = {
    **{f"status {code}": status(b"HTTP/1.1 %d Text" % code) for code in (200, 204, 299, 300, 304, 399, 400, 503, 999)},
    "status 099": status(b"HTTP/1.1 099 Low"),
    "a status with a sign": status(b"HTTP/1.1 +20 OK"),
    "a status of four digits": status(b"HTTP/1.1 2000 OK"),
    "a status of two digits": status(b"HTTP/1.1 20 OK"),
    "no reason": status(b"HTTP/1.1 200"),
    "no space before the reason": status(b"HTTP/1.1 200OK"),
    "a reason of any bytes": status(b"HTTP/1.1 200 \xff\0\r\x7f"),
    "a reason of 100 kB": status(b"HTTP/1.1 200 " + b"x" * 100_000),
    "spaces before the status": status(b"HTTP/1.1   200 OK"),
    "a tab before the status": status(b"HTTP/1.1\t200 OK"),
    "a blank line before the status line": status(b"\r\nHTTP/1.1 200 OK"),
    **{
        f"version {version}": status(version.encode() + b" 200 OK")
        for version in ("HTTP/1.0", "HTTP/0.9", "HTTP/2.0", "HTTP/7.3", "HTTP/2", "HTTP/1.10", "http/1.1", "ICY")
    },
    "100 before the reply": answers(b"HTTP/1.1 100 Continue\r\n\r\n" + OK),
    "twenty 103s before the reply": answers(b"HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n" * 20 + OK),
    "a 102 that claims a body": answers(b"HTTP/1.1 102 Processing\r\nContent-Length: 5\r\n\r\n" + OK),
    "only a 100": answers(b"HTTP/1.1 100 Continue\r\n\r\n"),
    "101": answers(b"HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n"),
    "no reply": answers(b""),
    "a reset for a reply": answers([RESET]),
    "silence": answers([HOLD], stalls=True),
    "only a body": answers(b"ok\n"),
    "a status line and no blank line": answers(STATUS),
    "a reply in pieces": answers([b"HTTP/1.", PAUSE, b"1 200 OK\r", PAUSE, b"\nA: b\r\n", PAUSE, b" c\r\n" + END]),
}

HEADERS = {
    "no headers": answers(STATUS + b"\r\n"),
    "a header of 20 kB": header(b"Content-Security-Policy: " + b"img-src a.example; " * 1050),
    "a header of 2 MB": header(b"X: " + b"x" * 2_000_000),
    "headers of 11 MB": answers([STATUS, *[b"X: " + b"x" * 1_000_000 + b"\r\n"] * 11, END]),
    "5,000 headers": header(b"\r\n".join(b"Set-Cookie: c%d=1" % number for number in range(5000))),
    "bare LF": answers(b"HTTP/1.1 200 OK\nContent-Length: 2\n\nok"),
    "mixed line ends": answers(b"HTTP/1.1 200 OK\nA: b\r\nContent-Length: 2\n\r\nok"),
    "bare CR": answers(b"HTTP/1.1 200 OK\rContent-Length: 2\r\rok"),
    "two CRs before LF": header(b"A: b\r"),
    "a folded header": header(b"A: b\r\n c\r\n\td"),
    "a folded length": answers([STATUS + b"Content-Length: 2\r\n \r\n\r\nok", HOLD]),
    "a length on the next line": answers([STATUS + b"Content-Length:\r\n 2\r\n\r\nok", HOLD]),
    "a first header that is indented": header(b" A: b"),
    "a space before the colon": header(b"Content-Length : 77"),
    "a space in a name": header(b"Powered By: me"),
    "a tab in a name": header(b"Powered\tBy: me"),
    "brackets in a name": header(b"A[0]: b"),
    "a name that is not ASCII": header("Größe: 1".encode()),
    "an empty name": header(b": b"),
    "an empty value": header(b"A:"),
    "no colon": header(b"healthy"),
    "a value that is not UTF-8": header(b"A: caf\xe9"),
    "a NUL in a value": header(b"A: b\0c"),
    "a DEL in a value": header(b"A: b\x7fc"),
    "repeated single headers": header(b"Content-Type: a/b\r\nContent-Type: c/d\r\nServer: a\r\nServer: b"),
    "an offer to upgrade": header(b"Connection: Upgrade\r\nUpgrade: h2,h2c"),
    "headers cut short": answers(STATUS + b"A: b\r\nContent-Le"),
}

BODIES = {
    "the same length twice": header(b"content-length:2 "),
    "two lengths": header(b"Content-Length: 3"),
    **{
        f"a length of {text!r}": answers(STATUS + b"Content-Length: %s\r\n\r\nok" % text.encode())
        for text in ("", "002", "+2", "-1", "2, 2", "0x2", "1_0", "9" * 19, "0" * 30 + "2")
    },
    "a body longer than its length": answers(OK + b" and more"),
    "a body shorter than its length": answers(STATUS + b"Content-Length: 9\r\n\r\nok"),
    "a short body, then a whole one": answers(STATUS + b"Content-Length: 9\r\n\r\nok", OK),
    "a short body with status 500": answers(b"HTTP/1.1 500 No\r\nContent-Length: 9\r\n\r\nno"),
    "a body cut short past 10 KiB": answers(STATUS + b"Content-Length: 99999\r\n\r\n" + b"x" * 11_000),
    "a body that ends with the connection": answers(STATUS + b"\r\nok"),
    "a body that ends with a reset": answers([STATUS + b"\r\nok", PAUSE, RESET]),
    "a reset after a whole reply": answers([OK, PAUSE, RESET]),
    "a connection that stays open": answers([OK, HOLD]),
    "a body that never comes": answers([STATUS + b"\r\n", HOLD], stalls=True),
    "an endless body": answers([STATUS + b"\r\n", b"x" * 1000, REPEAT]),
    "a 204 that claims a body": answers([b"HTTP/1.1 204 No Content\r\nContent-Length: 9\r\n\r\n", HOLD]),
    "a 304 that claims chunks": answers([b"HTTP/1.1 304 Same\r\nTransfer-Encoding: chunked\r\n\r\n", HOLD]),
    "a compressed body": answers(STATUS + b"Content-Encoding: gzip\r\n\r\n" + gzip.compress(b"ok")),
    "a body that only claims to be compressed": header(b"Content-Encoding: gzip"),
    "an unknown compression": header(b"Content-Encoding: br"),
    "the body of a warning is cut": answers(b"HTTP/1.1 300 Choose\r\n\r\n" + b"x" * 20_000),
    "chunks": answers(
        [b"HTTP/1.1 300 Choose\r\nTransfer-Encoding: Chunked\r\n\r\n1\r\na\r\nA\r\n0123456789\r\n0\r\n\r\n", HOLD]
    ),
    "chunks with extensions": answers(CHUNKED + b'2;a="b"\r\nok\r\n0;c\r\n\r\n'),
    "a space after a chunk's size": answers(CHUNKED + b"2 \r\nok\r\n0\r\n\r\n"),
    "a space before a chunk's extension": answers(CHUNKED + b"2 ;a\r\nok\r\n0\r\n\r\n"),
    "chunks with bare LF": answers(CHUNKED + b"2\nok\n0\n\n"),
    "a chunk longer than its size": answers(CHUNKED + b"1\r\nok\r\n0\r\n\r\n"),
    "a chunk's size of 17 digits": answers(CHUNKED + b"0" * 16 + b"2\r\nok\r\n0\r\n\r\n"),
    "a chunk's extension of 5 kB": answers(CHUNKED + b"2;" + b"x" * 5000 + b"\r\nok\r\n0\r\n\r\n"),
    "more extensions than data": answers(CHUNKED + (b"1;" + b"x" * 3000 + b"\r\na\r\n") * 9 + b"0\r\n\r\n"),
    "chunks that are not chunks": answers(CHUNKED + b"ok\r\n"),
    "no last chunk": answers(CHUNKED + b"2\r\nok\r\n"),
    "no blank line after the last chunk": answers(CHUNKED + b"2\r\nok\r\n0\r\n"),
    "bare LF after the last chunk": answers(CHUNKED + b"2\r\nok\r\n0\r\n\n"),
    "endless chunks": answers([CHUNKED, b"3e8\r\n" + b"x" * 1000 + b"\r\n", REPEAT]),
    "trailers": answers([CHUNKED + b"0\r\nChecksum: 1\r\n\r\n", HOLD]),
    "a malformed trailer": answers(CHUNKED + b"0\r\nchecksum\r\n\r\n"),
    "a trailer of 5 kB": answers(CHUNKED + b"0\r\nA: " + b"x" * 5000 + b"\r\n\r\n"),
    "a length promised as a trailer": answers(CHUNKED[:-2] + b"Trailer: A, content-length\r\n\r\n0\r\n\r\n"),
    "chunks and a length": answers(CHUNKED[:-2] + b"Content-Length: 99\r\n\r\n2\r\nok\r\n0\r\n\r\n"),
    "chunks and a bad length": answers(CHUNKED[:-2] + b"Content-Length: x\r\n\r\n0\r\n\r\n"),
    "chunked twice": answers(CHUNKED[:-2] + b"Transfer-Encoding: chunked\r\n\r\n0\r\n\r\n"),
    "compressed chunks": answers(STATUS + b"Transfer-Encoding: gzip, chunked\r\n\r\n0\r\n\r\n"),
    "the transfer encoding identity": header(b"Transfer-Encoding: identity"),
    "chunks claimed in HTTP/1.0": answers(b"HTTP/1.0 200 OK\r\nTransfer-Encoding: chunked\r\n\r\nok"),
}

REDIRECTS = {
    **{f"redirect {code}": answers(moved(b"/next", code), OK) for code in (300, 301, 302, 303, 305, 307, 308)},
    "a redirect to a failure": answers(moved(b"/next"), b"HTTP/1.1 500 No\r\n" + END),
    "nine redirects": answers(*[moved(b"/next")] * 9, OK),
    "ten redirects": answers(*[moved(b"/next")] * 10, OK),
    "a redirect with no Location": answers(b"HTTP/1.1 302 Moved\r\n" + END),
    "two Locations": answers(moved(b"/one\r\nLocation: /two"), OK),
    "a redirect with a cookie": answers(moved(b"/next\r\nSet-Cookie: a=b"), OK),
    "a redirect with a short body": answers(moved(b"/next", rest=b"Content-Length: 9\r\n\r\n"), OK),
    "a redirect whose long body never comes": answers([moved(b"/n", rest=b"Content-Length: 9999\r\n\r\n"), HOLD], OK),
    "a redirect to HTTPS": answers(moved(b"https://{here}/next"), OK, tls=Tls()),
    "a redirect from HTTPS": secure(moved(b"http://{here}/next"), OK),
    **{
        f"a redirect to {location!r}": answers(moved(b"/a/b/c?d#e"), moved(location.encode()), OK)
        for location in (
            *("", "next", "../../../next", "./", "..", "x//y/./z", "?q", "?", "#f", "/a b?c d", "/é?é", "/%2F%3a"),
            *("/%zz", "1:2", "///x", "//{here}/x/../y", "HTTP://{here}", "http://me:p%40ss@{here}/"),
            *("ftp://{here}/", "http://{here}x/", "http://elsewhere.invalid/", "http://bad host/", "http:/x"),
            "mailto:me",
        )
    },
    "a redirect keeps the headers, and Host if it is relative": answers(
        *(moved(b"/relative"), moved(b"http://{here}/absolute"), moved(b"/relative"), OK),
        spec=sending(("Host", "site"), ("Authorization", "Bearer a"), ("Cookie", "a=b"), ("Referer", "mine")),
    ),
    "a redirect to the host that Host names": answers(moved(b"http://site/"), OK, spec=sending(("Host", "site"))),
}

REQUESTS = {
    **{
        f"the path {text!r}": path(text)
        for text in (
            *("health", "?a=1", "/a?", "/a?b=http%3A%2F%2Fc&d[]=e|f g&é=%zz#h", "/a%3Ab%2fc/[d]!*'();=@"),
            *("/a/../b/./c//d", "/a b/%2F/é|(c)", "/100%?a#b", "//health", "///health", "/a\r\nB: c?d"),
            *("http://me:pass@elsewhere/a?b", "health:check", "a_b:c?d", "/a?b#%"),
        )
    },
    "headers are renamed, sorted and trimmed": answers(
        OK, spec=sending(("x-b", " 2 "), ("X-A", "é\t1"), ("X-B", "1"), ("x-empty", ""), ("ACCEPT", "a/b"))
    ),
    "the usual headers replaced": answers(
        OK,
        spec=sending(
            *(("host", "bücher.example:81"), ("Host", "second"), ("User-Agent", "a"), ("user-agent", "b")),
            *(("Accept", "a/b"), ("Accept", ""), ("Accept-Encoding", "gzip"), ("Connection", "Close")),
        ),
    ),
    "the usual headers removed": answers(OK, spec=sending(("Host", ""), ("User-Agent", ""), ("Accept", ""))),
    "headers about a body, and an invalid Host": answers(
        OK,
        spec=sending(
            *(("Content-Length", "5"), ("Transfer-Encoding", "chunked"), ("Trailer", "A")),
            *(("Connection", "keep-alive"), ("Host", "http://site/")),
        ),
    ),
    "a header that tries to be two": answers(OK, spec=sending(("A", "b\r\nC: d"))),
    "a request for a WebSocket avoids HTTP/2": answers(
        OK, spec=sending(("Connection", "Upgrade"), ("Upgrade", "websocket"), **HTTPS), tls=BOTH_PROTOCOLS
    ),
    "a port name that the container lacks": answers(OK, spec={"port": "unknown"}),
    "a host by name": answers(OK, spec=sending(("Host", "site"), host="localhost", **HTTPS), tls=Tls()),
}

TLS = {
    **{version: secure(version=version) for version in ("TLSv1", "TLSv1_1", "TLSv1_2", "TLSv1_3")},
    **{
        f"a key of {key} in {version}": secure(version=version, key=key)
        for key in ("P-384", "P-521", "Ed25519", "RSA-1024", "RSA-2048")
        for version in ("TLSv1_2", "TLSv1_3")
    },
    **{
        f"only {cipher}": secure(version="TLSv1_2", key="P-256" if "ECDSA" in cipher else "RSA-2048", ciphers=cipher)
        for cipher in (
            *("ECDHE-RSA-AES128-SHA", "ECDHE-RSA-AES256-SHA", "ECDHE-ECDSA-AES128-SHA", "ECDHE-ECDSA-AES256-SHA"),
            *("ECDHE-RSA-AES256-GCM-SHA384", "ECDHE-RSA-CHACHA20-POLY1305", "ECDHE-RSA-AES128-SHA256"),
            *("AES128-GCM-SHA256", "AES128-SHA"),
        )
    },
    **{f"only the curve {curve}": secure(curve=curve) for curve in ("prime256v1", "secp384r1", "secp521r1")},
    **{
        f"{need.name} in {version}": secure(version=version, client_certificate=need)
        for need in (ssl.CERT_OPTIONAL, ssl.CERT_REQUIRED)
        for version in ("TLSv1_2", "TLSv1_3")
    },
    "a certificate with 4,000 names": secure(names=4000),
    "a certificate with 6,000 names": secure(names=6000),
    "a server without secure renegotiation": secure(version="TLSv1_2", secure_renegotiation=False),
    "a certificate with an unknown critical extension": secure(critical_extension=True),
    "a server that offers only HTTP/1.1": secure(protocols=("http/1.1",)),
    "a body that ends with TLS": secure([STATUS + b"\r\nok", CLOSE_TLS]),
    "a body that ends without TLS ending": secure(STATUS + b"\r\nok"),
    "a probe over HTTPS to a plain server": answers(OK, spec=HTTPS),
}

HTTP_2 = {
    "only HTTP/2": http2(OK2),
    "HTTP/2 is preferred": http2(OK2, tls=BOTH_PROTOCOLS),
    "HTTP/2 with a cipher that it forbids": http2(
        OK2, tls=Tls("TLSv1_2", ciphers="ECDHE-ECDSA-AES128-SHA", protocols=("h2",))
    ),
    "HTTP/2 without TLS": answers(frame.SettingsFrame(0).serialize() + head2(end=True)),
    "HTTP/2: status 503": http2([head2("503"), data2(b"no"), HOLD]),
    "HTTP/2: a warning": http2([head2("300"), data2(b"a", end=False), data2(b"b"), HOLD]),
    "HTTP/2: a redirect": http2([head2("302", ("location", "/next?a"), end=True), HOLD], OK2),
    "HTTP/2: 103 before the reply": http2([head2("103"), *OK2]),
    "HTTP/2: a header of 200 kB": http2([head2("200", ("x", "x" * 200_000), end=True), HOLD]),
    "HTTP/2: headers of HTTP/1": http2([head2("200", ("connection", "close"), ("a", " b "), end=True), HOLD]),
    "HTTP/2: capitals in a name": http2([head2("200", ("Server", "a"), end=True), HOLD]),
    "HTTP/2: a line break in a value": http2([head2("200", ("a", "b\nc"), end=True), HOLD]),
    "HTTP/2: no status": http2([head2("", ("a", "b"), end=True), HOLD]),
    "HTTP/2: a length that is no number": http2([head2("200", ("content-length", "x")), data2(b"ok"), HOLD]),
    "HTTP/2: a short body": http2([head2("200", ("content-length", "9")), data2(b"ok"), HOLD]),
    "HTTP/2: a long body": http2([head2("200", ("content-length", "1")), data2(b"ok"), HOLD]),
    "HTTP/2: a length and no body": http2([head2("200", ("content-length", "9"), end=True), HOLD]),
    "HTTP/2: a body that does not end": http2([head2(), data2(b"x" * 11_000, end=False), HOLD]),
    "HTTP/2: trailers": http2([head2(), data2(b"ok", end=False), head2("", ("grpc-status", "0"), end=True), HOLD]),
    "HTTP/2: data before the headers": http2([data2(b"ok", end=False), *OK2]),
    "HTTP/2: a ping and an unknown frame": http2([frame.PingFrame(0).serialize(), b"\0\0\1\x77\0\0\0\0\0x", *OK2]),
    "HTTP/2: GOAWAY before the reply": http2([goaway2(1), *OK2]),
    "HTTP/2: GOAWAY for a reply, once": http2([goaway2(0), HOLD], OK2),
    "HTTP/2: GOAWAY with an error": http2([goaway2(0, 2), HOLD], OK2),
    "HTTP/2: the stream is refused once": http2([reset2(7), HOLD], OK2),
    "HTTP/2: the stream is reset": http2([reset2(2), HOLD], OK2),
    "HTTP/2: the stream is reset in the body": http2([head2(), PAUSE, reset2(2), HOLD]),
    "HTTP/2: the stream is reset after the reply": http2([head2(), data2(b"ok"), reset2(0), HOLD]),
    "HTTP/2: the connection ends in the body": http2([head2(), data2(b"o", end=False), PAUSE]),
    "HTTP/2: no settings": Exchange((OK2,), HTTPS, HTTP2),
    "HTTP/2 is agreed, and HTTP/1.1 spoken": Exchange((OK,), HTTPS, HTTP2),
    "HTTP/2: the request": http2(
        OK2,
        spec=sending(
            *(("Host", "site"), ("Cookie", "a=b;  c=d"), ("X-A", " 2"), ("x-a", "1"), ("Connection", "keep-alive")),
            *(("Keep-Alive", "1"), ("Content-Length", "5")),
            path="/a%2Fb?c[]=d",
        ),
    ),
    "HTTP/2: a request of 40 kB": http2(OK2, spec=sending(("Authorization", "x" * 40_000))),
}

_TOKEN = sending(("Authorization", "Bearer a"), ("X-A", "b"), path="/a%2Fb?c[]", **HTTPS)
HOOKS = {
    "a hook": hook(OK),
    "a hook with status 500 and a short body": hook(b"HTTP/1.1 500 No\r\nContent-Length: 9\r\n\r\n"),
    "a hook whose long body never comes": hook([STATUS + b"Content-Length: 99999\r\n\r\n", HOLD]),
    "a hook for a range": hook(OK, spec=sending(("Range", "bytes=0-1"))),
    "a hook with a malformed reply": hook(b"ok\n"),
    "a hook is redirected": hook(moved(b"/next"), moved(b"http://elsewhere.invalid/")),
    "a hook is redirected for ever": hook(moved(b"/next")),
    "a hook does not offer HTTP/2": hook(OK, spec=_TOKEN, tls=BOTH_PROTOCOLS),
    "a hook over HTTPS to a plain server": hook(OK, spec=_TOKEN),
    "a hook whose second try fails": hook(b"", spec=HTTPS),
    "a hook over HTTPS to a server that sends no status line": hook(OK, spec=HTTPS, reply_to_tls=b"<!DOCTYPE HTML>"),
    "a hook is redirected to HTTPS on a plain server": hook(moved(b"https://{here}/next"), OK),
}

EXCHANGES = STATUS_LINES | HEADERS | BODIES | REDIRECTS | REQUESTS | TLS | HTTP_2 | HOOKS
