from pathlib import Path
from typing import Annotated

import typer


def demo(
    output: Annotated[Path, typer.Option("--output", "-o", help="A folder.")] = Path(
        "unspeckle-demo"
    ),
) -> None:
    """Restore a real ultrasound scan and a simulated OCT scan, and save a picture of both.

    Example: unspeckle demo -o demo
    """
    from importlib.resources import files

    import numpy as np

    from unspeckle import Scan, read, restore, write
    from unspeckle.display.scales import as_bytes
    from unspeckle.report.panels import panels
    from unspeckle.simulate import Scanner, simulate

    ultrasound = read(str(files("pydicom") / "data/test_files/examples_jpeg2k.dcm"))
    scanner = Scanner(psf=(0.7, 0.6), range_db=45, noise_db=6, brightest_db=40)
    shape = ultrasound.frames.shape[1], ultrasound.frames.shape[2]
    noisy = simulate(np.random.default_rng(3), modality="oct", shape=shape, scanner=scanner).noisy
    retina = Scan(as_bytes(noisy)[None], modality="oct")
    rows = [
        {f"{name}: before": scan.frames[0], "after": restore(scan).frames[0]}
        for name, scan in (("Real ultrasound", ultrasound), ("Simulated OCT", retina))
    ]
    picture = output / "unspeckle-demo.png"
    write(Scan(panels(rows)[None]), picture, overwrite=True)
    print(f"Before and after: {picture}")
