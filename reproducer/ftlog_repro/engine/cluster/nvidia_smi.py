"""nvidia-smi, for the pretend GPUs. They are idle, and it never repeats itself."""

import re
import sys
import time
from collections.abc import Sequence

from ftlog_probe.core import config

DRIVER, CUDA = "570.86.15", "12.8"
_UNITS = {"memory": "MiB", "utilization": "%", "power": "W"}
_ALIASES = {"gpu_name": "name", "gpu_uuid": "uuid", "gpu_bus_id": "pci.bus_id"}


def main(words: Sequence[str]) -> int:
    line = " ".join(words)

    def option(names: str) -> str:
        found = re.search(rf"(?:^| )(?:{names})[= ]?((?:[^ ,]|, ?)+)", line)
        return found[1].replace(" ", "") if found else ""

    gpus = [_gpu(index) for index in range(config.get().gpu_count)]
    if chosen := option("--id|-i"):
        gpus = [gpu for gpu in gpus if {gpu["index"], gpu["uuid"], gpu["pci.bus_id"]} & set(chosen.split(","))]
    if not gpus:
        print("No devices were found")
        return 6
    if fields := option("--query-gpu"):
        _print_rows(gpus, fields.split(","), option("--format"))
    elif fields := option("--query-[a-z-]+"):  # of processes, of which there are none
        _print_rows([], fields.split(","), option("--format"))
    elif {"-L", "--list-gpus"} & set(words):
        print("\n".join(f"GPU {gpu['index']}: {gpu['name']} (UUID: {gpu['uuid']})" for gpu in gpus))
    elif {"-q", "--query"} & set(words):
        _print_details(gpus, is_xml=bool({"-x", "--xml-format"} & set(words)))
    else:
        _print_table(gpus)
    sys.stdout.flush()
    return 0


def _gpu(index: int) -> dict[str, str]:
    told = config.get()
    is_whole = re.match(r"(?i)nvidia|tesla", told.gpu_name)
    maker = "" if is_whole else "Tesla " if re.match(r"(?i)T4|[VP]100|K80|P40", told.gpu_name) else "NVIDIA "
    idle = ("memory.used", "memory.reserved", "utilization.gpu", "utilization.memory")
    return dict.fromkeys(idle, "0") | {
        "index": str(index),
        "count": str(told.gpu_count),
        "name": maker + told.gpu_name,
        "uuid": f"GPU-00000000-0000-0000-0000-{index:012x}",
        "pci.bus_id": f"00000000:{index + 1:02X}:00.0",
        "driver_version": DRIVER,
        "compute_cap": f"{told.gpu_capability:.1f}",
        "compute_mode": "Default",
        "memory.total": str(told.gpu_memory >> 20),
        "memory.free": str(told.gpu_memory >> 20),
        "temperature.gpu": "30",
        "power.draw": "50.00",
        "power.limit": "300.00",
        "pstate": "P0",
        "timestamp": time.strftime("%Y/%m/%d %H:%M:%S.000"),
    }


def _print_rows(gpus: Sequence[dict[str, str]], names: Sequence[str], form: str) -> None:
    fields = [(_ALIASES.get(name, name), _UNITS.get(name.partition(".")[0])) for name in names]
    if "noheader" not in form:
        print(", ".join(f"{name} [{unit}]" if unit else name for name, unit in fields))
    for gpu in gpus:
        ends = {name: f" {unit}" if unit and "nounits" not in form else "" for name, unit in fields}
        print(", ".join(gpu[name] + ends[name] if name in gpu else "[N/A]" for name, _ in fields))


def _print_details(gpus: Sequence[dict[str, str]], is_xml: bool) -> None:
    parts = {name.partition(".")[2]: name for name in ("memory.total", "memory.reserved", "memory.used", "memory.free")}
    if is_xml:
        print(f"<nvidia_smi_log><driver_version>{DRIVER}</driver_version><cuda_version>{CUDA}</cuda_version>")
        print(f"<attached_gpus>{len(gpus)}</attached_gpus>")
        for gpu in gpus:
            memory = "".join(f"<{part}>{gpu[parts[part]]} MiB</{part}>" for part in parts)
            print(f'<gpu id="{gpu["pci.bus_id"]}"><product_name>{gpu["name"]}</product_name>')
            print(f"<uuid>{gpu['uuid']}</uuid><fb_memory_usage>{memory}</fb_memory_usage></gpu>")
        print("</nvidia_smi_log>")
        return
    print(f"{'Driver Version':42}: {DRIVER}\n{'CUDA Version':42}: {CUDA}\n\n{'Attached GPUs':42}: {len(gpus)}")
    for gpu in gpus:
        print(f"GPU {gpu['pci.bus_id']}\n    {'Product Name':38}: {gpu['name']}\n    FB Memory Usage")
        print("\n".join(f"        {part.title():34}: {gpu[parts[part]]} MiB" for part in parts))


def _print_table(gpus: Sequence[dict[str, str]]) -> None:
    def row(*cells: str) -> str:
        return "| {:39} | {:>22} | {:>20} |".format(*cells)

    rule = f"+{'-' * 89}+"
    print(
        f"{time.ctime()}\n{rule}\n| {f'NVIDIA-SMI {DRIVER}':32}{f'Driver Version: {DRIVER}':31}{f'CUDA Version: {CUDA}':24} |"
    )
    print(
        f"{rule}\n{row('GPU  Name', 'Bus-Id', '')}\n{row('Fan  Temp   Perf', 'Memory-Usage', 'GPU-Util  Compute M.')}"
    )
    for gpu in gpus:
        print(f"{rule}\n" + row(f"{gpu['index']:>3}  {gpu['name']}", gpu["pci.bus_id"], ""))
        print(row("N/A   30C    P0", f"0MiB / {gpu['memory.total']}MiB", "0%      Default"))
    print(f"{rule}\n| {'No running processes found':87} |\n{rule}")
