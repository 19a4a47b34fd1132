"""A benchmark as jobs, and its figures from their results."""

import statistics
from collections.abc import Iterator, Sequence

from wheelproof.diagnosis import catalogue
from wheelproof.records.model import Record, Throughput
from wheelproof.running.plan import Job
from wheelproof.stages import STAGES
from wheelproof.text import count


def _job(workload: str, env: str, environments: int, steps: int, cpus: int | None) -> Job:
    """With `cpus`, on that many CPU devices; without, on the set's own."""
    on = count(cpus, "CPU device") if cpus else "GPU"
    flags = (
        {"XLA_FLAGS": f"--xla_force_host_platform_device_count={cpus}"} if (cpus or 0) > 1 else {}
    )
    return Job(
        name=f"{workload}_{environments}_{f'cpu{cpus}' if cpus else 'gpu'}",
        stage=STAGES[f"bench_{workload}"],
        params={
            "workload": workload,
            "env": env,
            "environments": environments,
            "steps": steps,
            "on": on,
        },
        env={"JAX_PLATFORMS": "cpu", **flags} if cpus else {},
        platform="cpu" if cpus else None,
        prelude=catalogue().workarounds["brax-shim"].python if workload == "ppo" else "",
    )


def bench_jobs(
    platform: str, env: str, sizes: Sequence[int], steps: int, ppo_cpus: int | None
) -> list[Job]:
    """One process for each size and device, so that running out of memory costs only that one."""
    own: list[int | None] = [] if platform == "cpu" else [None]
    jobs = [_job("step", env, size, steps, cpus) for cpus in (*own, 1) for size in sizes]
    if ppo_cpus:
        jobs += [_job("ppo", env, sizes[0], steps, cpus) for cpus in (*own, ppo_cpus)]
    return jobs


def figures(record: Record, jobs: Sequence[Job]) -> Iterator[Throughput]:
    for job in jobs:
        stage = record.stage(job.name)
        if stage is None or stage.status == "skipped":
            continue
        what = {key: job.params[key] for key in ("workload", "env", "environments", "on")}
        if stage.status != "ok":
            yield Throughput(**what, cause=stage.cause)
            continue
        rates = stage.details["rates"]
        yield Throughput(
            **what,
            median=round(statistics.median(rates), 1),
            low=round(min(rates), 1),
            high=round(max(rates), 1),
            compile_seconds=round(stage.details["compile_seconds"], 1),
        )
