import pytest
import torch

from pcl.models.device import Device


@pytest.mark.parametrize(("chosen_by_user", "threads"), [("", 1), ("8", 8)])
def test_threads_keep_to_a_containers_cpu_quota(monkeypatch, chosen_by_user, threads):
    monkeypatch.setenv("OMP_NUM_THREADS", chosen_by_user)
    monkeypatch.setattr("joblib.externals.loky.backend.context._cpu_count_cgroup", lambda _cores: 1)
    before = torch.get_num_threads()
    try:
        torch.set_num_threads(8)  # as on a host with eight cores
        Device.choose("cpu")
        assert torch.get_num_threads() == threads
    finally:
        torch.set_num_threads(before)
