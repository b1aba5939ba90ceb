"""`rmab`, the entry point of the restless half."""

from banditcomm.restless.defaults import model_of, resolve
from banditcomm.restless.job import RmabJob
from banditcomm.restless.results import RmabResult
from banditcomm.restless.settings import RmabSettings
from banditcomm.runner.simulation import simulation


@simulation(RmabSettings, RmabResult, seeds=20)
def rmab(settings: RmabSettings) -> RmabJob:
    """Train restless bandits with noisy rewards over many seeds, under each of the chosen methods.

    Every method meets the same arms, initial networks and random numbers, so differences are paired.
    """
    model = model_of(settings)
    return RmabJob(model, resolve(model, settings))
