"""Finds a node that serves, and keeps the client to one cluster."""

import asyncio
import contextlib
import random
import ssl
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from ._clock import now
from ._decode import Status
from ._errors import Error, PermissionDenied, Unavailable, Unreachable, WrongCluster
from ._link import Link
from ._settings import ADDRESSES_MAX, Settings

# All in seconds.
POLL = 0.05
PAUSE_MAX = 0.25  # between two probes of an address
PROBE_MIN, PROBE_MAX = 1.0, 8.0  # a probe that runs out of time gets twice as long the next time
HEAD_START = 0.4  # of the user's addresses over the members'
MEMBER_PATIENCE, OUTSIDER_PATIENCE = 0.25, 1.0  # of a new client, with an address that is silent
STRANGERS_PATIENCE = 2.0  # the client's own cluster may be restarting at an address that is down


@dataclass
class Finding:
    """What a probe of one address found."""

    link: Link
    status: Status | None = None
    trouble: str = "it is silent"
    refusal: Error | None = None  # trouble that waiting is unlikely to mend
    took: float = 0


class Finder:
    def __init__(self, settings: Settings, on_restored: Callable[[], None]) -> None:
        self.cluster = settings.cluster
        self.members: list[str] = []
        self.given = settings.addresses
        self._tls = settings.tls
        self._on_restored = on_restored
        self._findings: dict[str, Finding] = {}
        self._left = "", ""
        self._met = False  # whether a search has ever found a node

    @property
    def addresses(self) -> list[str]:
        return list(dict.fromkeys(self.given + self.members))

    def serves(self, finding: Finding) -> bool:
        return bool(finding.status and finding.status.serves and not self.is_stranger(finding))

    def is_stranger(self, finding: Finding) -> bool:
        theirs = finding.status and finding.status.cluster
        return bool(self.cluster and theirs and theirs != self.cluster)

    def learn(self, status: Status) -> None:
        if status.cluster and self.cluster in status.ancestors:
            self.cluster, self.members = status.cluster, []
            self._on_restored()
        if status.members and self.cluster in (None, status.cluster):
            self.members = status.members[:ADDRESSES_MAX]

    def blame(self, address: str, why: str) -> None:
        """Notes why the session left a node."""
        self._left = address, why

    async def survey(self, addresses: Iterable[str], timeout: float) -> list[Finding]:
        """Probes each once."""

        async def look(address: str) -> Finding:
            with contextlib.closing(Link(address)) as link:
                return await self._probe(link, timeout)

        findings = await asyncio.gather(*map(look, addresses))
        self._learn(findings)
        return findings

    async def find(self, turn_away: Callable[[Error], None]) -> Finding:
        """Probes until a node serves. Meanwhile `turn_away` gets errors not worth waiting out."""
        self._findings = {}
        probes: dict[str, asyncio.Task[None]] = {}
        news = asyncio.Event()
        began, offered, chosen = now(), None, None
        try:
            while True:
                for address in self.addresses if now() > began + HEAD_START else self.given:
                    if address not in probes:
                        probes[address] = asyncio.create_task(self._pursue(address, news))
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(POLL):
                        await news.wait()
                news.clear()
                findings = [self._findings[a] for a in probes if a in self._findings]
                self._learn(findings)
                offers = [f for f in findings if self.serves(f) and not f.link.closed]
                offered = (offered or now()) if offers else None
                if offered and (chosen := self._choose(offers, now() - offered)):
                    self._met = True
                    return chosen
                if not offers and (verdict := self._verdict(now() - began)):
                    turn_away(verdict)
        finally:
            for probe in probes.values():
                probe.cancel()
            for finding in self._findings.values():
                if finding is not chosen:
                    finding.link.close()

    def explain(self, in_doubt: bool) -> Error:
        """Why a call ran out of time during a search."""
        answered = [f for f in self._findings.values() if f.status]
        known = dict.fromkeys(self.given, "it is silent")
        for address, finding in self._findings.items():
            relapsed = self.serves(finding) and address == self._left[0]
            known[address] = self._left[1] if relapsed else finding.trouble
        troubles = "; ".join(f"{address}: {trouble}" for address, trouble in known.items())
        if answered and all(map(self.is_stranger, answered)):
            return self._wrong_cluster(answered[0])
        if answered or in_doubt:
            return Unavailable(
                f"no leader was found in time ({troubles}): check that a majority of the nodes is "
                "running"
            )
        return Unreachable(
            f"no node answered in time ({troubles}): check the addresses, and that `tideline "
            "serve` is running"
        )

    async def _probe(self, link: Link, timeout: float) -> Finding:
        finding = Finding(link)
        began = now()
        try:
            async with asyncio.timeout(timeout):
                await link.dial(self._tls)
                finding.status = await link.status()
            finding.trouble = "no session began" if finding.status.serves else "it has no leader"
        except (OSError, Error) as error:
            finding.trouble = str(error) or finding.trouble
            if isinstance(error, PermissionDenied):
                finding.refusal = error
            elif link.wrong_port:
                finding.refusal = Unreachable(f"{link.address}: {error}")
            elif isinstance(error, ssl.SSLError):
                finding.refusal = Unreachable(f"TLS with {link.address} failed: {error}")
        finding.took = now() - began
        return finding

    async def _pursue(self, address: str, news: asyncio.Event) -> None:
        timeout, pause = PROBE_MIN, POLL / 2
        while True:
            link = Link(address)
            try:
                finding = await self._probe(link, timeout)
            except BaseException:
                link.close()
                raise
            self._findings[address] = finding
            news.set()
            while self.serves(finding) and not link.closed:
                await asyncio.sleep(POLL)
            link.close()
            if finding.took >= timeout:
                timeout = min(2 * timeout, PROBE_MAX)
            await asyncio.sleep(pause * random.uniform(0.5, 1))
            pause = min(2 * pause, PAUSE_MAX)

    def _learn(self, findings: list[Finding]) -> None:
        for finding in findings:
            if finding.status:
                self.learn(finding.status)

    def _choose(self, offers: list[Finding], waited: float) -> Finding | None:
        own = [offer for offer in offers if offer.link.address in self.given]
        if not own and waited < HEAD_START:
            return None
        # A node that has just failed the session may still say that it serves.
        own = [offer for offer in own if offer.link.address != self._left[0]] or own
        if not self._met:
            # An address that has yet to answer may have a cluster that was restored from this one.
            for address in set(self.given) - set(self._findings):
                if waited < (MEMBER_PATIENCE if address in self.members else OUTSIDER_PATIENCE):
                    return None
        if self.cluster is None and (first := (own or offers)[0].status) and first.cluster:
            self.cluster, self.members = first.cluster, []
            self._learn(list(self._findings.values()))
            offers, own = (list(filter(self.serves, some)) for some in (offers, own))

        def cost(offer: Finding) -> float:
            """Through a follower, a call takes one more hop."""
            return offer.took if offer.status and offer.status.leads else offer.took * 1.25 + 0.002

        return min(own or offers, key=cost) if offers else None

    def _verdict(self, waited: float) -> Error | None:
        findings = list(self._findings.values())
        strangers = list(filter(self.is_stranger, findings))
        if sum(f.status is not None for f in findings) > len(strangers):
            return None
        if strangers and (len(strangers) == len(self.addresses) or waited > STRANGERS_PATIENCE):
            return self._wrong_cluster(strangers[0])
        if not self._met and len(findings) >= len(self.given):
            return next((f.refusal for f in findings if f.refusal), None)
        return None

    def _wrong_cluster(self, stranger: Finding) -> Error:
        assert stranger.status
        return WrongCluster(
            f"this client keeps to cluster {self.cluster}, and no node of it answers, but "
            f"{stranger.link.address} is of cluster {stranger.status.cluster}: check the "
            "addresses, and whether the cluster's data was lost or replaced"
        )
