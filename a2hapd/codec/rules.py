"""The codec's settings, in the form that kernels read."""

from a2hapd.codec.settings import CodecSettings
from a2hapd.compiled import Struct

POLICIES = ("bounded", "a2hap", "xhap", "jnd", "every-sample")
BOUNDED, A2HAP, XHAP, JND, EVERY_SAMPLE = range(len(POLICIES))


class Rules(Struct):
    policy: int
    weber: float
    kappa: float
    protected: bool
    heartbeat_ticks: int  # 0 for none
    ideal: bool  # the receiver knows Eq. 1's answer, as the paper assumes; only a simulator can grant it


def configure_rules(rules: Rules, settings: CodecSettings) -> None:
    rules.policy = POLICIES.index(settings.policy)
    rules.weber = settings.weber
    rules.kappa = settings.kappa
    rules.protected = settings.protection == "auto"
    rules.heartbeat_ticks = settings.max_silence_ms
