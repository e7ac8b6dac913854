"""The restore and info commands: names, reruns, failures, signals, memory and clusters."""

import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack
from importlib.resources import files

import numpy as np
import pytest
from PIL import Image

from unspeckle import Scan, cli, read, restore, write
from unspeckle.core.stream import Stream

COMMAND = [sys.executable, "-m", "unspeckle", "restore"]
SAMPLES = files("pydicom") / "data/test_files"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command in an empty folder, and gives its status and all that it printed."""
    monkeypatch.chdir(tmp_path)

    def run(*words, command=("restore", "--method", "gaussian")):
        monkeypatch.setattr(sys, "argv", ["unspeckle", *command, *map(str, words)])
        with pytest.raises(SystemExit) as stop:
            cli.main()
        code, text = stop.value.code, "".join(capsys.readouterr())
        return (1, text + code) if isinstance(code, str) else (code or 0, text)

    return run


@pytest.fixture
def make(tmp_path, rng):
    def make(*names, shape=(1, 24, 32)):
        for name in names:
            write(Scan(rng.integers(40, 200, shape, np.uint8)), tmp_path / name, overwrite=True)

    return make


def listing(folder):
    paths = (path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
    return sorted(path for path in paths if ".unspeckle/" not in path)


def test_one_file_goes_beside_its_input_and_is_not_replaced_unasked(run, make, tmp_path):
    make("my scan é.PNG")
    assert run("my scan é.PNG", command=["restore"]) == (0, "my scan é_unspeckled.PNG\n")
    expected = restore(read("my scan é.PNG")).frames
    np.testing.assert_array_equal(read("my scan é_unspeckled.PNG").frames, expected)
    status, text = run("my scan é.PNG")
    assert status == 1 and "already exists" in text
    assert run("my scan é.PNG", "--overwrite")[0] == 0
    assert "never overwritten" in run("my scan é.PNG", "-o", "my scan é.PNG", "--overwrite")[1]
    assert len(list(tmp_path.iterdir())) == 2


def test_folders_are_mirrored_and_one_bad_file_stops_nothing(run, make, tmp_path):
    make("in/a.png", "in/eye/b.tif", "in/series/1.dcm", "in/z.png")
    (tmp_path / "in/series/1.dcm").rename(tmp_path / "in/series/IM0001")
    (tmp_path / "in/z.png").rename(tmp_path / "in/picture.dcm")
    (tmp_path / "in/bad.png").write_bytes((tmp_path / "in/a.png").read_bytes()[:99])
    (tmp_path / "in/notes.txt").write_text("not a scan")
    for name in ("test-SR.dcm", "CT_small.dcm"):
        (tmp_path / "in" / name).write_bytes((SAMPLES / name).read_bytes())
    status, text = run("in", "-o", "out")
    assert status == 1 and "Restored 4 of 7 files" in text and "error: in/bad.png is a dam" in text
    assert text.count("left out: ") == 2
    assert listing(tmp_path / "out") == ["a.png", "eye/b.tif", "picture.png", "series/IM0001"]
    assert read("out/series/IM0001").facts["format"] == "DICOM"


def test_a_rerun_skips_only_the_same_work(run, make, tmp_path):
    make("in/a.bmp", "in/b.npy")
    run("in", "-o", "out")
    first = (tmp_path / "out/a.bmp").stat().st_ino
    make("in/c.png")
    assert run("in", "-o", "out") == (0, "Restored 1 of 3 files; 2 already done.\n")
    make("in/b.npy")
    assert "b.npy was made from another input" in run("in", "-o", "out")[1]
    status, text = run("in", "-o", "out", "--strength", "0")
    assert status == 1 and "a.bmp was made from other settings" in text
    assert (tmp_path / "out/a.bmp").stat().st_ino == first
    assert run("in", "-o", "out", "--strength", "0", "--overwrite") == (
        0,
        "Restored 3 of 3 files.\n",
    )
    np.testing.assert_array_equal(read("out/a.bmp").frames, read("in/a.bmp").frames)
    (tmp_path / "out/a.bmp").write_bytes(b"the user's own")
    assert "a.bmp already exists" in run("in", "-o", "out", "--strength", "0")[1]


def test_outputs_are_never_taken_as_inputs(run, make, tmp_path):
    make("in/a.png")
    for output in (["-o", "in/one"], ["-o", "in/one"], ["-o", "in/two"], [], []):
        assert run("in", *output)[0] == 0
    assert run("in/a.png", "in/a_unspeckled.png")[0] == 0
    assert listing(tmp_path / "in") == ["a.png", "a_unspeckled.png", "one/a.png", "two/a.png"]
    assert run("in/one", "-o", "again") == (0, "again/a.png\n")


def test_two_inputs_never_share_an_output(run, make, tmp_path):
    make("x/scans/a.png", "y/scans/a.png", "y/scans/a.tif")
    assert run("x/scans/a.png", "y/scans/a.png", "-o", "files")[0] == 0
    assert listing(tmp_path / "files") == ["x/scans/a.png", "y/scans/a.png"]
    assert run("x/scans", "y/scans", "-o", "tif", "--format", "tif")[0] == 0
    assert listing(tmp_path / "tif") == ["x/scans/a.tif", "y/scans/a.png.tif", "y/scans/a.tif"]
    assert "is one file" in run("x", "y", "-o", "all.png")[1]
    assert "never overwritten" in run("x", "-o", "x", "--overwrite")[1]


def test_raw_echoes_become_a_picture(run, tmp_path, rng):
    rf = rng.normal(size=(16, 1)) * np.cos(np.arange(256) * 1.3) * 900
    (tmp_path / "a.bin").write_bytes(b"head" + rf.astype("<i2").tobytes())
    words = ["a.bin", "--shape", "-1x256", "--dtype", "int16", "--offset", 4, "-o", "a.png"]
    words += ["--axes", "lateral,depth"]
    status, text = run(*words)
    assert status == 1 and "a.bin" in text and "--scale" in text
    assert run(*words, "--scale", "rf")[0] == 0
    assert Image.open("a.png").size == (16, 256)


def test_info_says_what_restore_will_assume_and_names_no_patient(run):
    status, text = run(SAMPLES / "examples_ybr_color.dcm", command=["info"])
    facts = {" ".join(line.split()) for line in text.splitlines()}
    assert status == 0 and "PLA" not in text
    assert {"frames 30", "axes 240 depth x 320 lateral", "modality us", "scale display"} <= facts
    assert {"frame rate 30 a second", "tissue colour grey"} <= facts and "not used" in text


def until(condition):
    for _ in range(12_000):
        if found := condition():
            return found
        time.sleep(0.01)
    pytest.fail("it never happened")


def partials(folder):
    return list(folder.glob(".unspeckle-*.partial"))


def long_cine(path, count, side):
    frame = np.random.default_rng(0).integers(40, 200, (side, side), np.uint8)
    write(Scan(Stream((count, side, side), frame.dtype, lambda ns: (frame for _ in ns))), path)


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_a_stopped_run_leaves_no_partial_output_and_resumes(run, make, tmp_path, name):
    make("in/a.png")
    long_cine(tmp_path / "in/b.npy", 600, 32)
    process = subprocess.Popen(
        [*COMMAND, "in", "-o", "out", "--method", "gaussian"],
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    )
    until(lambda: (tmp_path / "out/a.png").exists() and partials(tmp_path / "out"))
    process.send_signal(getattr(signal, name))
    assert process.wait() != 0
    assert not (tmp_path / "out/b.npy").exists()
    assert bool(partials(tmp_path / "out")) == (name == "SIGKILL")
    assert run("in", "-o", "out") == (0, "Restored 1 of 2 files; 1 already done.\n")
    assert listing(tmp_path / "out") == ["a.png", "b.npy"]


@pytest.mark.parametrize("suffix", [".tif", ".dcm", ".avi", ".npy", ".nii.gz"])
def test_no_room_leaves_nothing(run, make, tmp_path, suffix):
    resource = pytest.importorskip("resource")
    make("a.npy", shape=(20, 64, 64))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, limits[1]))
    try:
        status, text = run("a.npy", "-o", f"b{suffix}")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert status == 1 and f"b{suffix} cannot be written" in text
    assert listing(tmp_path) == ["a.npy"]


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
def test_memory_does_not_grow_with_length(tmp_path):
    """The long cines would take 50 MB to hold. The method is skipped, to keep this quick."""
    pytest.importorskip("av")
    names = [f"{count}{suffix}" for count in (20, 200) for suffix in (".tif", ".dcm", ".mp4")]
    for name in names:
        count = int(name.partition(".")[0])
        frames = np.broadcast_to(np.uint8(90), (count, 512, 512))
        write(Scan(frames), tmp_path / name)
    code = """if True:
        import re, sys, unspeckle as u
        for name in sys.argv[1:]:
            u.write(u.restore(u.stream(name), method="gaussian", strength=0), "new" + name)
            print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
    """
    peaks = subprocess.check_output([sys.executable, "-c", code, *names], cwd=tmp_path).split()
    assert int(peaks[-1]) - int(peaks[2]) < 25_000 and int(peaks[-1]) < 500_000


def test_a_cluster_that_loses_a_worker_gives_the_local_results(run, make, tmp_path):
    distributed = pytest.importorskip("distributed")
    make(*(f"in/{n}.npy" for n in range(5)), shape=(150, 32, 32))
    (tmp_path / "in/bad.npy").write_text("broken")
    quiet = {"stderr": subprocess.DEVNULL, "cwd": tmp_path / "in"}
    dask, local = [sys.executable, "-m", "dask"], ["--host", "127.0.0.1", "--no-dashboard"]
    local += ["--dashboard-address", "127.0.0.1:0", "--scheduler-file", tmp_path / "scheduler.json"]
    with ExitStack() as stack:

        def start(*words, **options):
            process = stack.enter_context(subprocess.Popen(words, **options))
            stack.callback(process.kill)
            return process

        start(*dask, "scheduler", "--port", "0", *local, **quiet)
        alone = ["--no-nanny", "--nthreads", "1", "--local-directory", tmp_path / "dask"]
        workers = [start(*dask, "worker", *alone, *local, **quiet) for _ in range(2)]
        with distributed.Client(scheduler_file=tmp_path / "scheduler.json", timeout=120) as client:
            client.wait_for_workers(2, timeout=120)
            address = client.scheduler.address
        words = ["in", "-o", "far", "--method", "gaussian", "--scheduler", address]
        command = start(*COMMAND, *words, stdout=subprocess.PIPE, text=True)
        until(lambda: len(partials(tmp_path / "far")) == 2)  # both are in the middle of a file
        os.kill(workers[0].pid, signal.SIGKILL)
        assert "1 failed" in command.communicate(timeout=240)[0]
    run("in", "-o", "near")
    assert listing(tmp_path / "far") == listing(tmp_path / "near") == [f"{n}.npy" for n in range(5)]
    for name in listing(tmp_path / "near"):
        assert (tmp_path / "far" / name).read_bytes() == (tmp_path / "near" / name).read_bytes()


def test_many_small_files_side_by_side_equal_each_alone(run, tmp_path, rng, monkeypatch):
    monkeypatch.setenv("NUMBA_NUM_THREADS", "3")
    pictures = rng.integers(40, 200, (12, 48, 48), np.uint8)
    for number, picture in enumerate(pictures):
        write(Scan(picture[None]), tmp_path / f"in/{number}.png")
    (tmp_path / "in/5b.png").write_bytes(b"not a picture")
    assert "Restored 12 of 13" in run("in", "-o", "out", command=["restore"])[1]
    together = restore(pictures)
    monkeypatch.setenv("NUMBA_NUM_THREADS", "1")
    np.testing.assert_array_equal(restore(pictures), together)
    for number, expected in enumerate(map(restore, pictures)):
        np.testing.assert_array_equal(read(tmp_path / f"out/{number}.png").frames[0], expected)


def test_other_pixels_under_the_same_name_size_and_time_are_not_taken_as_done(run, make, tmp_path):
    make("one/scan.bmp", "two/scan.bmp")
    for name in ("one", "two"):
        os.utime(tmp_path / name / "scan.bmp", (0, 0))
    run("one", "-o", "out")
    assert "another input" in run("two", "-o", "out")[1]


def test_a_new_scan_under_an_old_outputs_name_is_restored(run, make):
    make("in/a.png")
    run("in", "-o", "out")
    make("out/a.png", "out/b.png")
    assert "Restored 2 of 2" in run("out")[1]


@pytest.mark.parametrize(
    ("name", "saved_as", "header"),
    [
        (
            "a.mhd",
            "a.mha",
            "ObjectType = Image|NDims = 2|DimSize = 32 24|ElementType = MET_UCHAR|"
            "ElementDataFile = a.raw",
        ),
        (
            "a.nhdr",
            "a.nrrd",
            "NRRD0004|type: uint8|dimension: 2|sizes: 32 24|encoding: raw|data file: a.raw",
        ),
    ],
)
def test_the_pixels_behind_a_header_are_an_input(run, make, tmp_path, name, saved_as, header):
    make("a.raw")
    (tmp_path / name).write_text(header.replace("|", "\n") + "\n")
    assert run(name, "-o", "out")[0] == 0 and listing(tmp_path / "out") == [saved_as]
    make("a.raw")
    assert "another input" in run(name, "-o", "out")[1]
    assert "never overwritten" in run(name, "-o", "a.raw", "--overwrite")[1]


def test_linked_folders_and_empty_files_are_not_passed_over(run, make, tmp_path):
    make("in/a.png", "elsewhere/b.png")
    (tmp_path / "in/linked").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "in/loop").symlink_to(tmp_path / "in")
    (tmp_path / "in/IM2").touch()
    status, text = run("in", "-o", "out")
    assert status == 1 and "IM2 is empty" in text
    assert listing(tmp_path / "out") == ["a.png", "linked/b.png"]
