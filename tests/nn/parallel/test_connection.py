import jax
import pytest
from jax.sharding import PartitionSpec as P

import lvae_jax as lvae
from lvae_jax.nn import hosts
from lvae_jax.nn.sharding import weight_spec

SLURM = {"SLURM_JOB_ID": "1", "SLURM_PROCID": "0", "SLURM_LOCALID": "0", "SLURM_NTASKS": "4"}
STEP = {**SLURM, "SLURM_STEP_NODELIST": "localhost"}
TPU, NETWORK_CARD = "0x0063", "0x0042"


@pytest.mark.parametrize(
    ("device", "environment", "method"),
    [
        (NETWORK_CARD, {}, None),  # a plain cloud machine
        (NETWORK_CARD, SLURM, None),  # a batch script that did not use srun
        (NETWORK_CARD, {**STEP, "SLURM_NTASKS": "1"}, None),
        (NETWORK_CARD, STEP, "slurm"),
        (TPU, {}, "gcetpu"),
        (TPU, {"TPU_WORKER_HOSTNAMES": "a,b"}, "gketpu"),
        (TPU, {"TPU_WORKER_HOSTNAMES": "localhost"}, None),
        (TPU, {"TPU_SKIP_MDS_QUERY": "1"}, None),
    ],
)
def test_hosts_are_looked_for_only_where_there_are_some(
    device, environment, method, tmp_path, monkeypatch
):
    (tmp_path / "0").mkdir()
    (tmp_path / "0/vendor").write_text("0x1ae0\n")
    (tmp_path / "0/device").write_text(f"{device}\n")
    monkeypatch.setattr(hosts, "PCI_DEVICES", tmp_path)
    monkeypatch.setattr(hosts.os, "environ", environment)
    monkeypatch.setattr(type(jax.config), "values", {"jax_platforms": None})
    assert hosts.detect_cluster() == (method and {"cluster_detection_method": method})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("localhost:1", 2), "together"),
        (("localhost", 2, 0), "HOST:PORT"),
        (("localhost:1", 2, 2), "rank"),
    ],
)
def test_bad_flags_are_named(arguments, message):
    with pytest.raises(lvae.InputError, match=message):
        lvae.connect(*arguments)


@pytest.mark.parametrize(
    ("name", "shape", "wanted"),
    [
        ("decoder/backbone/blocks/3/cross/query/kernel", (8, 8), P("fsdp", "tensor")),
        ("adamw/mu/encoder/backbone/blocks/0/down/kernel", (8, 8), P("tensor", "fsdp")),
        ("decoder/backbone/layers/0/recurrent/kernel", (7, 28), P(None, "tensor")),
        ("decoder/backbone/tokens/table", (800, 8), P(None, ("fsdp", "tensor"))),
        ("bottleneck/mean/kernel", (100, 16), P(None, ("fsdp", "tensor"))),
        ("bottleneck/mean/kernel", (7, 5), P()),
    ],
)
def test_rules(name, shape, wanted):
    assert weight_spec(name, shape, {"data": 2, "fsdp": 4, "tensor": 2}) == wanted
