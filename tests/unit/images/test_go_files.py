"""Files that the Go kubelet 1.36.2 wrote for a pod in a user namespace, and for a pull with a Secret."""

from pathlib import Path

from podwright.images import record_files
from podwright.images.credentials import Login
from podwright.runtime.user_namespaces import read_range

FIXTURES = Path(__file__).parents[2] / "fixtures/formats/go-kubelet-1.36-pods"


def test_a_record_has_the_same_name_bytes_and_hash_as_ours(tmp_path):
    ((name, record),) = record_files.read_all(FIXTURES / "pulled", record_files.Record).items()
    assert name == record_files.file_name(record.image_ref)
    (secret,) = record.credential_mapping["127.0.0.1:45245/go"].kubernetes_secrets
    assert secret.credential_hash == Login("puller", "lab-password", "<a&b>@lab.local").digest
    record_files.write(tmp_path / "pulled" / name, record)
    assert (tmp_path / "pulled" / name).read_bytes() == (FIXTURES / "pulled" / name).read_bytes()


def test_a_range_of_ids_is_read():
    assert read_range(FIXTURES / "userns") == range(172359680, 172359680 + 65536)
