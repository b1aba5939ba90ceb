"""The relay with some of its four changes removed. Its kernels run with another protocol or index."""

from dataclasses import replace
from typing import Any, NamedTuple, cast

from banditcomm.gosine.api import gossip
from banditcomm.gosine.indices import KlUcb
from banditcomm.gosine.job import GossipJob
from banditcomm.gosine.results import GossipResult


class Ablation(NamedTuple):
    removed: tuple[str, ...] = ()  # of the changes in `protocols.Relay`
    exploration: str = "relay"  # or "klucb", or "level" for KL-UCB on every held arm at the relay's level

    @property
    def numbers(self) -> int:
        """In a message. Without records, the arm is all that a receiver reads."""
        return 1 if "adopts_records" in self.removed else 3


ABLATIONS = {
    "Without lower bounds": Ablation(("ranks_by_bound",)),
    "Without records": Ablation(("adopts_records",)),
    "Without its exploration": Ablation(exploration="klucb"),
    "Without turns": Ablation(("asks_in_turn",)),
    "KL-UCB at the relay's level": Ablation(("ranks_by_bound", "adopts_records", "asks_in_turn"), "level"),
}


def ablated(ablation: Ablation, **settings: Any) -> GossipResult:
    """Run `gossip(algorithm="relay", **settings)` under an ablation."""
    prepared = gossip.prepare(algorithm="relay", **settings)
    job = cast(GossipJob, prepared.job)
    indices = {"relay": job.index, "klucb": KlUcb(1.0), "level": job.index._replace(sticky=job.width)}
    job = replace(
        job,
        described=job.described | {"ablation": ablation._asdict()},
        index=indices[ablation.exploration],
        protocol=job.protocol._replace(**dict.fromkeys(ablation.removed, False)),
    )
    return replace(prepared, job=job).run()
