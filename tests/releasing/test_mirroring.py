"""Publishing to a real S3 server on loopback, and reading from it."""

import pickle
import shutil
import subprocess
import sys

import pytest
from botocore.client import BaseClient
from botocore.exceptions import EndpointConnectionError
from servers import s3_store
from support import Survey, contents, field

import gossan
from gossan.config.loading import load_project
from gossan.errors import InputError, TransientError
from gossan.releasing.mirroring import mirror
from gossan.store.releases import Releases

ADDRESS = "s3://maps/survey"


class Bucket:
    """The store, and the writes that reach it. `before_write` is called ahead of each."""

    def __init__(self, client):
        self.client = client
        self.writes = []
        self.before_write = lambda key: None

    def contents(self):
        keys = [each["Key"] for each in self.client.list_objects_v2(Bucket="maps").get("Contents", [])]
        return {key: self.client.get_object(Bucket="maps", Key=key)["Body"].read() for key in keys}


@pytest.fixture
def bucket(monkeypatch):
    call = BaseClient._make_api_call

    def watched(client, operation, arguments):
        if operation in ("PutObject", "CopyObject") and client is not bucket.client:
            bucket.before_write(arguments["Key"])
            bucket.writes.append((operation, arguments["Key"]))
        return call(client, operation, arguments)

    with s3_store(monkeypatch) as client:
        client.create_bucket(Bucket="maps")
        bucket = Bucket(client)
        monkeypatch.setattr(BaseClient, "_make_api_call", watched)
        yield bucket


def build(survey, seed=1):
    survey.grid["tile"] = 32
    values = field(1)
    values[:4, :4] = field(seed)[:4, :4]
    values[-32:, -32:] = float("nan")
    survey.sources["tmi"] = {"kind": "raster", "path": survey.raster("tmi.tif", values)}
    return survey.run()


def publish(survey):
    survey.settings["publish"] = ADDRESS
    project = load_project(survey.save())
    del survey.settings["publish"]
    mirror(project, Releases(survey.output))


def public(survey):
    files = contents(survey.output).items()
    return {
        f"survey/{file}": data for file, data in files if file.parts[0] in ("releases", "index.html", "latest.json")
    }


def test_the_bucket_follows_new_releases_rollbacks_and_pruning(survey, bucket):
    first = build(survey)
    (survey.output / "last-failure").mkdir()
    survey.text("out/last-failure/quarantine.csv", "private")
    publish(survey)
    assert bucket.contents() == public(survey)

    bucket.writes.clear()
    publish(survey)
    assert not bucket.writes

    second = build(survey, seed=2)
    publish(survey)
    assert bucket.contents() == public(survey)
    chunks = {key.rpartition("/")[2]: how for how, key in bucket.writes if "cube.zarr/tmi/" in key}
    assert chunks.pop("0.0") == "PutObject"
    assert {how for name, how in chunks.items() if name[0] != "."} == {"CopyObject"}
    assert bucket.writes[-1] == ("PutObject", "survey/latest.json")

    survey.text("out/latest.json", f'{{"release": "{first.id}"}}')
    shutil.rmtree(second.path)
    publish(survey)
    assert bucket.contents() == public(survey)
    assert gossan.open_release(ADDRESS).id == first.id


def test_a_release_reads_the_same_from_the_bucket(survey, bucket):
    local = survey.planted().run()
    publish(survey)
    there = gossan.open_release(ADDRESS + "/")
    assert (there.id, there.manifest, there.metrics("gold")) == (local.id, local.manifest, local.metrics("gold"))
    assert there.maps("gold").load().identical(local.maps("gold").load())
    assert pickle.loads(pickle.dumps(there.cube)).load().identical(local.cube.load())
    page = bucket.client.head_object(Bucket="maps", Key="survey/index.html")
    assert page["ContentType"] == "text/html"
    for address, release in [(ADDRESS, "1999"), ("s3://maps/other", None), ("s3://absent/survey", None), ("s3://", "")]:
        with pytest.raises(InputError):
            gossan.open_release(address, release)


def test_an_interrupted_upload_leaves_the_last_release_and_is_finished_later(survey, bucket):
    def cut(key):
        if key.endswith("tmi/1.1"):
            raise EndpointConnectionError(endpoint_url="")

    first = build(survey)
    publish(survey)
    second, bucket.before_write = build(survey, seed=2), cut
    with pytest.raises(TransientError, match="cannot be reached"):
        publish(survey)
    assert gossan.open_release(ADDRESS).cube.load().identical(first.cube.load())
    with pytest.raises(InputError):
        gossan.open_release(ADDRESS, second.id)

    sent, bucket.writes, bucket.before_write = bucket.writes, [], lambda key: None
    publish(survey)
    assert bucket.contents() == public(survey)
    assert not {key for _, key in sent if second.id in key} & {key for _, key in bucket.writes}


def test_a_pointer_that_moves_during_the_upload_is_not_overwritten(survey, bucket):
    build(survey)
    publish(survey)
    build(survey, seed=2)
    theirs = b'{"release": "theirs"}'
    bucket.before_write = lambda key: bucket.client.put_object(Bucket="maps", Key="survey/latest.json", Body=theirs)
    with pytest.raises(InputError, match="changed by another publisher"):
        publish(survey)
    assert bucket.contents()["survey/latest.json"] == theirs


def test_another_output_folder_never_deletes_releases(tmp_path, bucket):
    first, second = Survey(tmp_path / "first"), Survey(tmp_path / "second")
    old, new = build(first), build(second)
    publish(first)
    with pytest.raises(InputError, match="another output folder"):
        publish(second)
    assert bucket.contents() == public(first)
    bucket.client.delete_object(Bucket="maps", Key="survey/latest.json")
    publish(second)
    assert gossan.open_release(ADDRESS).id == new.id
    assert gossan.open_release(ADDRESS, old.id).manifest == old.manifest


def test_importing_the_mirror_loads_nothing_heavy():
    script = "import sys, gossan.releasing.mirroring; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert not {"boto3", "botocore", "zarr"} & set(loaded.split())


def test_a_trial_in_another_folder_is_not_sent_to_the_bucket(survey, bucket, tmp_path):
    build(survey)
    survey.settings["publish"] = ADDRESS
    survey.run(output=tmp_path / "trial")
    assert not bucket.contents()
    survey.run(output=survey.output)
    assert "survey/latest.json" in bucket.contents()


def test_a_store_other_than_aws_is_sent_no_newer_checksum(survey, bucket, monkeypatch):
    from moto.s3.responses import S3Response

    def watched(self, request, *more, real=S3Response.setup_class, **options):
        if request.method in ("PUT", "POST"):
            headers.append(" ".join(f"{name}: {value}" for name, value in request.headers.items()).lower())
        return real(self, request, *more, **options)

    headers = []
    monkeypatch.setattr(S3Response, "setup_class", watched)
    survey.settings |= {"publish": ADDRESS, "releases": {"keep": 1, "grace_days": 0}}
    first = build(survey)
    build(survey, seed=2)
    assert survey.cli("prune").exit_code == 0
    assert not [key for key in bucket.contents() if first.id in key]
    assert not [each for each in headers if "checksum" in each or "aws-chunked" in each]
    assert [each for each in headers if "content-md5" in each]
