"""The settings of `verify`. Its flags come from here, so this avoids Numba."""

from collections.abc import Sequence
from dataclasses import dataclass

from banditcomm.common.settings import Settings, real, setting
from banditcomm.theory.settings import ExactSettings


@dataclass(frozen=True)
class VerifySettings(Settings):
    claims: str | Sequence[str] | None = setting(
        None, "Such as eq25, lemma6 or prop4. The default is all.", parse=str, metavar="NAME,..."
    )
    epsilon: float = real(ExactSettings.epsilon, 0.05, 0.95, "The chance of a random action on the chains.")
    discount: float = real(ExactSettings.discount, 0.5, 0.99, "The paper's beta, on the chains.")
