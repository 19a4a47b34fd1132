"""sysfs trees on disk, with the values that real machines show."""

GIB = 2**30
BOOT_ID = "proc/sys/kernel/random/boot_id"


def put(root, path, text=""):
    (root / path).parent.mkdir(parents=True, exist_ok=True)
    (root / path).write_text(f"{text}\n")


def amd_gpu(
    root, version=110501, *, node=1, mes=0x8B, cwsr=True, vram=GIB // 2, gtt=96 * GIB, used=0
):
    """A Strix Halo, unless told otherwise."""
    nodes, minor = "sys/class/kfd/kfd/topology/nodes", 127 + node
    put(root, f"{nodes}/0/properties", "cpu_cores_count 32\nsimd_count 0\ngfx_target_version 0")
    properties = f"simd_count 80\ngfx_target_version {version}\nvendor_id 4098\ndevice_id 5510\n"
    properties += f"drm_render_minor {minor}\n" + "cwsr_size 19185664\nctl_stack_size 16384" * cwsr
    put(root, f"{nodes}/{node}/properties", properties)
    device = f"sys/class/drm/renderD{minor}/device"
    for pool, total in (("vram", vram), ("gtt", gtt)):
        put(root, f"{device}/mem_info_{pool}_total", total)
        put(root, f"{device}/mem_info_{pool}_used", min(used, total))
    put(root, f"{device}/fw_version/mes_fw_version", f"0x{mes:08x}")
    put(root, "dev/kfd")
    put(root, f"dev/dri/renderD{minor}")
