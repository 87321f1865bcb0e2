"""Tests the installed wheel as a whole, in programs that real launchers start."""

import importlib.metadata
import os
import subprocess
import sys
import unittest
from pathlib import Path

TRAIN = str(Path(__file__).with_name("train.py"))


def output_of(*command, **variables):
    result = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, timeout=300)
    return result.returncode, result.stdout, result.stderr


def on_two_hosts(ranks, *options):
    return os.environ["LAUNCHER"], "run", "-n", str(ranks), "--hosts", "2", *options, "--", sys.executable, TRAIN


def by_torchrun(ranks, *options):
    launcher = sys.executable, "-m", "torch.distributed.run", "--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:29400"
    return *launcher, "--local-addr=127.0.0.1", f"--nproc-per-node={ranks}", *options, TRAIN


HOSTS = {"MASTER_ADDR": "10.0.0.1", "MASTER_PORT": "29500", "GLOO_SOCKET_IFNAME": "eth0"}


class WheelTest(unittest.TestCase):
    def expect(self, phrase, *command, status=0, **variables):
        actual, output, errors = output_of(*command, **variables)
        self.assertEqual((actual, phrase in output), (status, True), output + errors)
        print(output, end="")

    def test_its_symbols_cannot_clash(self):
        files = [file.locate() for file in importlib.metadata.files("pcomm-torch")]
        libraries = [file for file in files if ".so" in file.name and file.parent.name != "lib"]
        _, output, _ = output_of("nm", "--dynamic", "--defined-only", "--portability", *libraries)
        symbols = [words for words in map(str.split, output.splitlines()) if len(words) > 2 and words[1] != "A"]
        names = {name for name, *_ in symbols if not name.startswith("pcomm.")}
        self.assertEqual(names, {"PyInit__native", "ucs_module_global_init"})

    def test_training_matches_gloo_on_one_host(self):
        self.expect("losses match", *by_torchrun(2), "compare")

    def test_training_matches_gloo_on_two_hosts(self):
        self.expect("losses match", *on_two_hosts(4), "compare", **HOSTS)

    def test_training_goes_on_without_a_worker(self):
        # Rank 0 takes the store with it.
        command = *on_two_hosts(3, "--keep-going"), "survive"
        self.expect("2 survivors went on", *command, status=128 + 9, LOST_RANK="0", **HOSTS)

    def test_torchrun_restarts_the_workers(self):
        self.expect("attempt 1 has trained", *by_torchrun(2, "--max-restarts=1"), "restart")
