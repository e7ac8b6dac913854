"""The tags that make a copy of a DICOM object a derived one (PS3.3 C.12.4 and C.7.6.16.2.6)."""

from datetime import datetime
from importlib.metadata import version

from pydicom import Dataset, uid

from unspeckle.core.scan import Scan

_SMOOTHING, _SHARPENING = ("113087", "Smoothing"), ("113086", "Edge enhancement")
_DERIVATIONS = {"deconvolve": [_SHARPENING], "both": [_SMOOTHING, _SHARPENING]}


def derive(dataset: Dataset, scan: Scan) -> None:
    """Give ``dataset`` a new identity that points back to its old one."""
    source = _item(
        ReferencedSOPClassUID=dataset.SOPClassUID,
        ReferencedSOPInstanceUID=dataset.SOPInstanceUID,
        PurposeOfReferenceCodeSequence=[
            _code("121322", "Source image for image processing operation")
        ],
        SpatialLocationsPreserved="YES",
    )
    release = version("unspeckle")
    dataset.SOPInstanceUID = uid.generate_uid()
    # The same for every output of one series and setting, in whichever run they are made.
    series = dataset.get("SeriesInstanceUID") or source.ReferencedSOPInstanceUID
    dataset.SeriesInstanceUID = uid.generate_uid(entropy_srcs=[series, scan.history, release])
    kinds = dataset.get("ImageType") or []
    dataset.ImageType = ["DERIVED", "SECONDARY", *([] if isinstance(kinds, str) else kinds[2:])]
    now = datetime.now().astimezone()
    for keyword in ("InstanceCreatorUID", "InstanceCreationDate", "InstanceCreationTime"):
        dataset.pop(keyword, None)
    if scan.processing:
        described = str(dataset.get("SeriesDescription") or "")
        dataset.SeriesDescription = f"{described[:53]} unspeckled".strip()

    earlier = dataset.get("DerivationDescription")
    codes = [c for step in scan.processing for c in _DERIVATIONS.get(step.task, [_SMOOTHING])]
    derivation = _item(
        DerivationDescription="; ".join(filter(None, [earlier, scan.history]))[-1024:],
        SourceImageSequence=[source],
    )
    if codes:
        derivation.DerivationCodeSequence = [_code(*code) for code in dict.fromkeys(codes)]
    if "SharedFunctionalGroupsSequence" in dataset:
        for frame in dataset.get("PerFrameFunctionalGroupsSequence", ()):
            frame.pop("DerivationImageSequence", None)
        if not dataset.SharedFunctionalGroupsSequence:
            dataset.SharedFunctionalGroupsSequence = [Dataset()]
        dataset.SharedFunctionalGroupsSequence[0].DerivationImageSequence = [derivation]
    else:
        dataset.update(derivation)

    equipment = _item(
        PurposeOfReferenceCodeSequence=[_code("109102", "Processing Equipment")],
        Manufacturer="unspeckle",
        SoftwareVersions=release,
        ContributionDateTime=now.strftime("%Y%m%d%H%M%S%z"),
    )
    dataset.ContributingEquipmentSequence = [
        *dataset.get("ContributingEquipmentSequence", ()),
        equipment,
    ]


def _item(**tags: object) -> Dataset:
    item = Dataset()
    for keyword, value in tags.items():
        setattr(item, keyword, value)
    return item


def _code(value: str, meaning: str) -> Dataset:
    return _item(CodeValue=value, CodingSchemeDesignator="DCM", CodeMeaning=meaning)
