"""The XML of an OME-TIFF, which may describe a whole set of files."""

from dataclasses import dataclass
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from covcascade.io.calibration import Calibration, stated_calibration


@dataclass(frozen=True)
class OmePart:
    """What the XML says of the planes in one file."""

    root: Element
    is_partial: bool
    """Whether it also told of planes in other files."""

    @property
    def xml(self) -> str:
        return ElementTree.tostring(self.root, "unicode")

    @property
    def calibrations(self) -> list[Calibration | None]:
        """One for each series."""
        return [_calibration(pixels) for pixels in self.root.iterfind("{*}Image/{*}Pixels")]


def own_part(xml: str, file_name: str) -> OmePart | None:
    """None if the XML is damaged, which leaves a plain TIFF."""
    try:
        root = ElementTree.fromstring(xml)
    except ElementTree.ParseError:
        return None
    files = {uuid.text: uuid.get("FileName", "") for uuid in root.iterfind(".//{*}TiffData/{*}UUID")}
    if len(files) < 2 and root.get("UUID") in (*files, None) and {*files.values()} <= {file_name}:
        return OmePart(root, is_partial=False)
    # The identifier survives a renaming of the file, but some writers give none.
    named = (uuid for uuid, name in files.items() if name == file_name or len(files) == 1)
    own = root.get("UUID") if root.get("UUID") in files else next(named, None)
    for image in root.iterfind("{*}Image"):
        for pixels in image.iterfind("{*}Pixels"):
            pixels[:] = [part for part in pixels if part.findtext("{*}UUID", own) == own]
    root[:] = [
        part for part in root if part.find("{*}Pixels") is None or part.find(".//{*}TiffData") is not None
    ]
    root.set("UUID", own or "")
    return OmePart(root, is_partial=bool(files))


def _calibration(pixels: Element) -> Calibration | None:
    width, height = (float(pixels.get(f"PhysicalSize{axis}", "0").replace(",", ".")) for axis in "XY")
    return stated_calibration(width, height, *(pixels.get(f"PhysicalSize{axis}Unit", "µm") for axis in "XY"))
