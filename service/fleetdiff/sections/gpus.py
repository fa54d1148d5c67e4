"""GPUs. How many there are and how they are set are facts; their faults are measures."""

from datetime import datetime

from fleetdiff.model.keys import Key
from fleetdiff.model.node import Template
from fleetdiff.model.times import age_of
from fleetdiff.sections.base import Contrast, Entries, Layout, Lookup, Measures, Nearness, Section, Weight, text_of
from fleetdiff.sections.saying import Saying

OFF_THE_BUS, DRIVER_HANGS, XIDS = "gpus.off_the_bus", "gpus.driver_hangs", "gpus.xids"
_FAULTS = ("off_the_bus", "driver_hangs", "xids")
# Unsaid while the driver is not loaded, or cannot be asked.
_FROM_THE_DRIVER = "driver model vbios firmware answering ecc mig persistence_mode power_limit".split()


class Gpus(Section):
    name = "gpus"
    nearness = Nearness.KERNEL
    is_live = True
    holds_versions = True
    terms = (
        ("count", "the number of GPUs"),
        ("answering", "the number of GPUs that answer"),
        ("ecc", "GPU ECC"),
        ("mig", "GPU MIG mode"),
        ("vbios", "GPU VBIOS"),
        ("(persistence|power)_(mode|limit)", r"GPU \1 \2"),
        ("(driver|model|firmware)", r"GPU \1"),
    )

    def split(self, entries: Entries) -> tuple[Entries, Entries]:
        own = {name: entries[name] for name in _FAULTS if name in entries}
        return {name: value for name, value in entries.items() if name not in own}, own

    def measures(self, own: Entries, collected_at: datetime) -> Measures:
        if isinstance(fallen := own.get("off_the_bus"), list):
            yield OFF_THE_BUS, len(fallen)
        if own.get("driver_hangs") is True:
            yield DRIVER_HANGS, 1
        for code, xid in _xids(own).items():
            yield f"{XIDS}.{code}.count", xid.get("count")
            yield f"{XIDS}.{code}.age_seconds", age_of(xid.get("at"), collected_at)

    def counts_faults(self, measure: str) -> bool:
        return measure in (OFF_THE_BUS, DRIVER_HANGS) or (measure.startswith(XIDS) and measure.endswith(".count"))

    def notes(self, own: Entries) -> dict[str, str]:
        """Where on the bus each fault is."""
        notes = {f"{XIDS}.{code}.gpu": text_of(xid.get("gpu", ""))[:20] for code, xid in _xids(own).items()}
        if isinstance(fallen := own.get("off_the_bus"), list):
            notes[OFF_THE_BUS] = ", ".join(map(text_of, fallen))[:200]
        return notes

    def says_absent(self, key: Key, template: Template, value_of: Lookup) -> bool:
        return key.entry not in _FROM_THE_DRIVER

    def weight(self, contrast: Contrast, layout: Layout) -> Weight:
        """The boards of one instance type come from several batches."""
        return Weight.MINOR if contrast.key.entry == "vbios" else Weight.REAL

    def brings(self, cause: Contrast, effect: Contrast) -> str | None:
        counts_them_too = ("gpus.answering", "hardware.pci.10de:", "hardware.pci.1002:")
        if cause.key.entry == "count" and effect.key.text.startswith(counts_them_too):
            return "it is about the same GPUs"
        if (cause.key.entry, effect.key.text) == ("driver", "gpus.firmware"):
            return "the driver loads it"
        return None

    def is_upgrade(self, contrast: Contrast) -> bool:
        return contrast.key.entry in ("driver", "firmware", "vbios")

    def say(self, contrast: Contrast, saying: Saying) -> str | None:
        if contrast.key.entry in ("count", "answering") and not contrast.is_on_one_side:
            gpus = "GPU" if saying.odd == "1" else "GPUs"
            which = " that nvidia-smi lists" if contrast.key.entry == "answering" else ""
            return f"{saying.verb('has')} {saying.odd} {gpus}{which}, not {saying.usual}"
        return saying.runs() if contrast.key.entry == "driver" else None


def _xids(own: Entries) -> dict[str, Entries]:
    xids = own.get("xids")
    listed = xids.items() if isinstance(xids, dict) else ()
    return {code: xid for code, xid in listed if isinstance(xid, dict) and code.isdecimal() and len(code) <= 3}
