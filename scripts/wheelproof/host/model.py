"""What a record says about a machine. Nothing here identifies it."""

import msgspec


class Gpu(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One GPU. Memory is in bytes, and a fact that could not be read is left out."""

    vendor: str
    name: str
    target: str | None = None
    accessible: bool = True
    memory_total: int | None = None
    memory_free: int | None = None
    vram_total: int | None = None
    gtt_total: int | None = None
    mes_firmware: str | None = None
    cwsr_size: bool | None = None
    driver: str | None = None


class Host(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A machine. `simulated` marks facts read from a made-up sysfs tree."""

    system: str
    distribution: str | None = None
    kernel: str | None = None
    architecture: str | None = None
    cpu: str | None = None
    cores: int | None = None
    memory: int | None = None
    wsl: bool = False
    container: bool = False
    system_rocm: str | None = None
    rocm_lacks: list[str] = []
    """The libraries that some plugin asks for, and that the system's ROCm does not have."""
    rocm_targets: list[str] = []
    """Those that the system's ROCm has kernels for, if that can be told."""
    rocm_others: list[str] = []
    """The folders in /opt/rocm that hold other releases, such as "core-7.14"."""
    parameters: dict[str, str] = {}
    gpus: list[Gpu] = []
    simulated: bool = False


def gibibytes(size: int | None) -> str:
    if size is None:
        return "unknown"
    return f"{size / 2**30:.1f} GiB".replace(".0 ", " ")


def facts(host: Host, gpu: Gpu | None) -> dict[str, str]:
    """Return the lasting facts that could explain why two machines disagree, as text."""
    values: dict[str, object] = {
        "distribution": host.distribution,
        "kernel": host.kernel,
        "WSL": "yes" if host.wsl else None,
        "container": "yes" if host.container else None,
        "system ROCm": host.system_rocm,
        **host.parameters,
    }
    if gpu:
        values |= {
            "GPU": gpu.name,
            "driver": gpu.driver,
            "MES firmware": gpu.mes_firmware,
            "cwsr_size": {True: "present", False: "absent", None: None}[gpu.cwsr_size],
            "VRAM": gpu.vram_total and gibibytes(gpu.vram_total),
            "GTT": gpu.gtt_total and gibibytes(gpu.gtt_total),
        }
    else:
        values["CPU"] = host.cpu
    return {name: str(value) for name, value in values.items() if value is not None}
