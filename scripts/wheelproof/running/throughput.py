"""A benchmark as jobs, and its figures from their results."""

import statistics
from collections.abc import Sequence

from wheelproof.diagnosis import BRAX_SHIM, catalogue
from wheelproof.platforms import CPU
from wheelproof.records.model import Record, Throughput
from wheelproof.running.jobs import Job
from wheelproof.stages import BENCHMARKS
from wheelproof.text import count


def bench_jobs(
    platform: str, env: str, sizes: Sequence[int], steps: int, ppo_cpus: int | None
) -> list[Job]:
    """Return a job for each size and device, so that running out of memory costs only that one.

    With `ppo_cpus`, PPO is measured too, at the first size and on that many CPU devices.
    """
    has_gpu = platform != CPU.name
    jobs = []
    if has_gpu:
        jobs += [_job("step", env, size, steps, cpus=None) for size in sizes]
    jobs += [_job("step", env, size, steps, cpus=1) for size in sizes]
    if ppo_cpus and has_gpu:
        jobs.append(_job("ppo", env, sizes[0], steps, cpus=None))
    if ppo_cpus:
        jobs.append(_job("ppo", env, sizes[0], steps, cpus=ppo_cpus))
    return jobs


def _job(workload: str, env: str, environments: int, steps: int, cpus: int | None) -> Job:
    """Return the job for one figure: on `cpus` CPU devices, or if that is None, on the GPU."""
    name, stage = f"{workload}_{environments}", BENCHMARKS[workload]
    params = {"workload": workload, "env": env, "environments": environments, "steps": steps}
    prelude = catalogue().workarounds[BRAX_SHIM].python if stage.role.trains else ""
    if cpus is None:
        return Job(f"{name}_gpu", stage, params | {"on": "GPU"}, prelude=prelude)
    variables = {"JAX_PLATFORMS": CPU.jax_platforms}
    if cpus > 1:
        variables["XLA_FLAGS"] = f"--xla_force_host_platform_device_count={cpus}"
    params["on"] = count(cpus, "CPU device")
    return Job(
        f"{name}_cpu{cpus}", stage, params, env=variables, platform=CPU.name, prelude=prelude
    )


def figures(record: Record, jobs: Sequence[Job]) -> list[Throughput]:
    measured = []
    for job in jobs:
        stage = record.stage(job.name)
        if stage is None or stage.status == "skipped":
            continue
        what = {key: job.params[key] for key in ("workload", "env", "environments", "on")}
        if stage.status != "ok":
            measured.append(Throughput(**what, cause=stage.cause))
            continue
        rates = stage.details["rates"]
        figure = Throughput(
            **what,
            median=round(statistics.median(rates), 1),
            low=round(min(rates), 1),
            high=round(max(rates), 1),
            compile_seconds=round(stage.details["compile_seconds"], 1),
        )
        measured.append(figure)
    return measured
