"""The restless baseline: per-arm C51 on Synthetic in JAX, with jit, scan and vmap over arms and seeds.

It prints CPU seconds per seed on one core, without compilation, and the mean return. `--batch 128` is the
cheap, noisy update of most DQN code. `--batch 0` is the paper's, one Adam step on the whole buffer; it
costs a full buffer at every epoch, so time a few epochs and count a run as half of 600 of them.
"""

import argparse
import os
import time
from typing import Any

if hasattr(os, "sched_setaffinity"):
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
os.environ["JAX_PLATFORMS"] = "cpu"

import jax
import jax.numpy as jnp
import optax

STEPS, DISCOUNT = 20, 0.9


def init_net(key: Any, hidden: int, atoms: int) -> Any:
    def draw(key: Any, shape: tuple[int, ...], fan_in: int) -> Any:
        return jax.random.uniform(key, shape, minval=-1.0) / fan_in**0.5

    sizes = zip(
        jax.random.split(key, (3, 2)), [(1, hidden), (hidden, hidden), (hidden, 2 * atoms)], strict=True
    )
    return [(draw(k[0], (n, m), n), draw(k[1], (m,), n)) for k, (n, m) in sizes]


def logits(net: Any, s: Any) -> Any:
    h = s[:, None]
    for w, b in net[:-1]:
        h = jnp.tanh(h @ w + b)
    return (h @ net[-1][0] + net[-1][1]).reshape(len(s), 2, -1)


def support(p: Any) -> Any:
    return jnp.linspace(0.0, 10.0, p.shape[-1])


def of_action(x: Any, a: Any) -> Any:
    return jnp.where(a[:, None], x[:, 1], x[:, 0])


def arm_loss(net: Any, target: Any, s: Any, a: Any, s2: Any, valid: Any) -> Any:
    p = jax.nn.softmax(logits(target, s2))
    q, atoms = p @ support(p), p.shape[-1]
    p = of_action(p, q[:, 1] > q[:, 0])
    position = jnp.minimum(s2[:, None] + DISCOUNT * support(p), 10.0) / (10 / (atoms - 1))
    low = jnp.minimum(position.astype(int), atoms - 2)
    log_p = jax.nn.log_softmax(of_action(logits(net, s), a))
    # Interpolating log_p at the shifted atoms equals projecting p, and needs no scatter.
    below, above = jnp.take_along_axis(log_p, low, 1), jnp.take_along_axis(log_p, low + 1, 1)
    return -((p * (below + (position - low) * (above - below))).sum(1) * valid).sum() / valid.sum()


def among_best(gain: Any, budget: int) -> Any:
    """Comparing all pairs is the quicker way for few arms, and selection for many."""
    if len(gain) <= 50:
        return (gain[None] > gain[:, None]).sum(1) < budget
    return gain >= jax.lax.top_k(gain, budget)[0].min()


def run(key: Any, job: argparse.Namespace) -> Any:
    arms, optimiser = job.arms, optax.adam(job.learning_rate)
    k_net, k_mu, k_sigma, k_train, k_eval = jax.random.split(key, 5)
    mu = jax.random.uniform(k_mu, (arms,), minval=-0.2, maxval=0.2)
    sigma = jax.random.uniform(k_sigma, (arms,), minval=0.1, maxval=0.2)

    def episode(nets: Any, key: Any, epsilon: Any, steps: int) -> Any:
        def step(s: Any, draws: Any) -> Any:
            explore, random_gain, noise = draws
            p = jax.nn.softmax(jax.vmap(logits)(nets, s[:, None])[:, 0])
            q = p @ support(p)
            gain = jnp.where(explore, random_gain, q[:, 1] - q[:, 0])
            a = (gain > 0) & among_best(gain, job.budget)
            s2 = jnp.clip(s + jnp.where(a, mu, -mu) + sigma * noise, 0.0, 1.0)
            return s2, (s, a, s2)

        k0, k1, k2, k3 = jax.random.split(key, 4)
        draws = (
            jax.random.uniform(k1, (steps,)) < epsilon,
            jax.random.uniform(k2, (steps, arms)) - 0.5,
            jax.random.normal(k3, (steps, arms)),
        )
        return jax.lax.scan(step, jax.random.uniform(k0, (arms,)), draws)[1]

    def epoch(carry: Any, e: Any) -> Any:
        nets, target, adam, buffer = carry
        k_episode, k_batch = jax.random.split(jax.random.fold_in(k_train, e))
        fresh, start = episode(nets, k_episode, 0.3 * 0.999**e, STEPS), e * STEPS % job.buffer
        buffer = [jax.lax.dynamic_update_slice(b, x, (start, 0)) for b, x in zip(buffer, fresh, strict=True)]
        size = jnp.minimum((e + 1) * STEPS, job.buffer)
        if job.batch:
            rows = jax.random.randint(k_batch, (job.batch,), 0, size)
            data, valid = [b[rows] for b in buffer], jnp.ones(job.batch)
        else:
            data, valid = buffer, jnp.arange(job.buffer) < size
        target = jax.tree.map(lambda n, t: jnp.where(e % 10 == 0, n, t), nets, target)
        grads = jax.vmap(jax.grad(arm_loss), (0, 0, 1, 1, 1, None))(nets, target, *data, valid)
        updates, adam = optimiser.update(grads, adam)
        return (optax.apply_updates(nets, updates), target, adam, buffer), None

    nets = jax.vmap(lambda k: init_net(k, job.hidden, job.atoms))(jax.random.split(k_net, arms))
    buffer = [jnp.zeros((job.buffer, arms), kind) for kind in (float, bool, float)]
    (nets, *_), _ = jax.lax.scan(epoch, (nets, nets, optimiser.init(nets), buffer), jnp.arange(job.epochs))
    return jax.vmap(lambda k: episode(nets, k, 0.0, 10)[2].sum())(jax.random.split(k_eval, 20)).mean()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    defaults = {"batch": 128, "seeds": 4, "epochs": 600, "arms": 21, "budget": 15, "hidden": 16, "atoms": 51}
    for name, default in (defaults | {"buffer": 12_000, "learning_rate": 5e-4}).items():
        parser.add_argument(f"--{name}", type=type(default), default=default)
    job = parser.parse_args()
    keys = jax.random.split(jax.random.key(0), job.seeds)
    compiled = jax.jit(jax.vmap(lambda key: run(key, job))).lower(keys).compile()
    started = time.process_time()
    returns = compiled(keys).block_until_ready()
    print(f"{(time.process_time() - started) / job.seeds:.3f} CPU-s per seed, return {returns.mean():.1f}")


if __name__ == "__main__":
    main()
