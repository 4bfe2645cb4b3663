"""Writers of microscopes' files. ND2 and LIF have none of their own, so these follow their layouts."""

import struct
import zlib

import numpy as np
from pylibCZIrw import czi


def write_czi(path, scenes, size=(0, 0), **options):
    """Each scene is (t, z, c, h, w) or (t, z, c, h, w, 3), and is stored as two tiles."""
    with czi.create_czi(str(path), **options) as writer:
        for scene, pixels in enumerate(scenes):
            for t, z, c in np.ndindex(pixels.shape[:3]):
                plane = np.atleast_3d(pixels[t, z, c])[..., ::-1]
                for left, tile in ((0, plane[:, :8]), (8, plane[:, 8:])):
                    writer.write(tile, (left - 100 * scene, 5), {"T": t, "Z": z, "C": c}, scene=scene)
        writer.write_metadata(scale_x=size[0] / 1e6, scale_y=size[1] / 1e6)
    return path


def _variant(name, value):
    """Nikon's binary key and value."""
    kind = {bool: 1, int: 3, float: 6, dict: 11}[type(value)]
    head = bytes([kind, len(name) + 1]) + f"{name}\0".encode("utf-16-le")
    if kind != 11:
        return head + struct.pack({1: "<?", 3: "<I", 6: "<d"}[kind], value)
    body = b"".join(_variant(*item) for item in value.items())
    return head + struct.pack("<IQ", len(value), len(head) + 12 + len(body)) + body + bytes(8 * len(value))


def write_nd2(path, pixels, size=0.0, rgb=False, compressed=False, planned=None):
    """`pixels` is (z, h, w, c). Rows are padded to four bytes."""
    count, height, width, components = pixels.shape
    rows = np.ascontiguousarray(pixels[..., ::-1] if rgb else pixels).reshape(count, height, -1).view("u1")
    rows = np.pad(rows, [(0, 0), (0, 0), (0, -rows.shape[2] % 4)])
    bits, channels = 8 * pixels.itemsize, 1 if rgb else components
    attributes = {"uiWidth": width, "uiWidthBytes": rows.shape[2], "uiHeight": height, "uiComp": components}
    attributes |= {"uiBpcInMemory": bits, "uiBpcSignificant": bits, "uiSequenceCount": count}
    attributes |= {"eCompression": 0 if compressed else 2}
    plane = {"uiCompCount": components // channels, "pFluorescentProbe": {"m_uiColor": 0}}
    planes = {f"a{number}": plane for number in range(channels)}
    picture = {"bCalibrated": size > 0, "dCalibration": size}
    picture["sPicturePlanes"] = {"uiCount": channels, "sPlaneNew": planes}
    experiment = {"eType": 4, "uLoopPars": {"uiCount": planned or count, "dZStep": 1.0}}
    chunks = {
        b"ImageAttributesLV!": _variant("SLxImageAttributes", attributes),
        b"ImageMetadataSeqLV|0!": _variant("SLxPictureMetadata", picture),
        b"ImageMetadataLV!": _variant("SLxExperiment", experiment),
    }
    for number, frame in enumerate(rows):
        chunks[b"ImageDataSeq|%d!" % number] = bytes(8) + (zlib.compress if compressed else bytes)(frame)

    def chunk(name, body):
        return struct.pack("<IIQ", 0x0ABECEDA, len(name), len(body)) + name + body

    content, index = chunk(b"ND2 FILE SIGNATURE CHUNK NAME01!", b"Ver3.0".ljust(64, b"\0")), b""
    for name, body in chunks.items():
        index += name + struct.pack("<QQ", len(content), len(body))
        content += chunk(name.ljust(4072, b"\0") if b"DataSeq" in name else name, body)
    index += b"ND2 CHUNK MAP SIGNATURE 0000001!" + struct.pack("<Q", len(content))
    path.write_bytes(content + chunk(b"ND2 FILEMAP SIGNATURE NAME 0001!", index))
    return path


def write_lif(path, series):
    """Each series is its axes, its pixels as they are stored, a pixel's size in µm, and its stated width."""
    elements, blocks = "", b""
    for number, (axes, pixels, size, width) in enumerate(series):
        pixels = np.ascontiguousarray(pixels)
        steps, counts = (dict(zip(axes, each, strict=True)) for each in (pixels.strides, pixels.shape))
        counts["X"], colour = width, "S" if "S" in axes else "C"
        channels = "".join(
            f'<ChannelDescription DataType="0" ChannelTag="{3 - n if colour == "S" else 0}" Min="0" Max="1" '
            f'Resolution="{8 * pixels.itemsize}" NameOfMeasuredQuantity="" Unit="" LUTName="" '
            f'IsLUTInverted="0" BytesInc="{n * steps.get(colour, 0)}" BitInc="0"/>'
            for n in range(counts.get(colour, 1))
        )
        dimensions = "".join(
            f'<DimensionDescription DimID="{" XYZT".index(axis)}" NumberOfElements="{count}" Origin="0" '
            f'Length="{(count - 1) * size / 1e6}" Unit="m" BytesInc="{steps[axis]}" BitInc="0"/>'
            for axis, count in counts.items()
            if axis != colour
        )
        name = f"MemBlock_{number}"
        elements += (
            f'<Element Name="Series{number}"><Data><Image><ImageDescription><Channels>{channels}</Channels>'
            f"<Dimensions>{dimensions}</Dimensions></ImageDescription></Image></Data>"
            f'<Memory Size="{pixels.nbytes}" MemoryBlockID="{name}"/></Element>'
        )
        blocks += struct.pack("<IIBQBI", 0x70, 14 + 2 * len(name), 0x2A, pixels.nbytes, 0x2A, len(name))
        blocks += name.encode("utf-16-le") + pixels.tobytes()
    xml = (
        f'<LMSDataContainerHeader Version="2"><Element Name="project"><Data/><Children>{elements}</Children>'
        "</Element></LMSDataContainerHeader>"
    )
    head = struct.pack("<IIBI", 0x70, 2 * len(xml) + 5, 0x2A, len(xml))
    path.write_bytes(head + xml.encode("utf-16-le") + blocks)
    return path
