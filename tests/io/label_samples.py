"""One small labelled set, written in each format as that format's own tools write it."""

import csv
import io
import json
import zipfile

import numpy as np
import roifile
from PIL import Image

WIDTH, HEIGHT = 80, 60
# Square boxes, so that circles can state them too. The last image is a background.
TRUTH = {
    "a ø.png": [((4, 6, 20, 22), "red"), ((40, 30, 64, 54), "white")],
    "b.png": [((0, 10, 30, 40), "red")],
    "c.png": [],
}
NAMES = ["red", "white"]


def save_images(folder, names=TRUTH):
    folder.mkdir(parents=True, exist_ok=True)
    for seed, name in enumerate(names):
        pixels = np.random.default_rng(seed).integers(0, 256, (HEIGHT, WIDTH, 3), np.uint8)
        Image.fromarray(pixels).save(folder / name)


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


def contents(labelled, with_classes=True):
    """A set in the form of TRUTH."""
    return {
        scene.path.name: sorted(
            (tuple(box.round(3).tolist()), labelled.class_names[index] if with_classes else "")
            for box, index in zip(scene.boxes, scene.classes, strict=True)
        )
        for scene in labelled.scenes
    }


def truth(with_classes=True):
    return {name: [(box, label * with_classes) for box, label in objects] for name, objects in TRUTH.items()}


def _xywh(box):
    return [box[0], box[1], box[2] - box[0], box[3] - box[1]]


def _circle(box):
    return [(box[0] + box[2]) / 2, (box[1] + box[3]) / 2, (box[2] - box[0]) / 2]


def _diamond(box):
    x, y, radius = _circle(box)
    return [[x - radius, y], [x, y - radius], [x + radius, y], [x, y + radius]]


def coco(folder):
    document = {
        "images": [
            {"id": 10 + n, "file_name": f"images/{name}", "width": WIDTH, "height": HEIGHT}
            for n, name in enumerate(TRUTH)
        ],
        "annotations": [
            {"image_id": 10 + n, "category_id": 7 + NAMES.index(label), "bbox": _xywh(box), "iscrowd": 0}
            for n, objects in enumerate(TRUTH.values())
            for box, label in objects
        ],
        "categories": [{"id": 7 + n, "name": name} for n, name in enumerate(NAMES)],
        "info": {"min_size": 12},
    }
    return write(folder / "set.json", json.dumps(document, indent=1))


def _yolo(folder, values):
    for name, objects in TRUTH.items():
        shares = [(NAMES.index(label), np.divide(values(box), (WIDTH, HEIGHT))) for box, label in objects]
        rows = [" ".join(map(str, [index, *points.ravel().round(8)])) + "\n" for index, points in shares]
        write((folder / "labels" / name).with_suffix(".txt"), "".join(rows))


def yolo_boxes(folder):
    _yolo(folder, lambda box: [_circle(box)[:2], _xywh(box)[2:]])
    return write(folder / "data.yaml", "train: images\nnames:\n  0: {}\n  1: {}\n".format(*NAMES))


def yolo_polygons(folder):
    _yolo(folder, _diamond)
    write(folder / "classes.txt", "\n".join([*NAMES, ""]))
    return folder


def voc_object(box, label, extra=""):
    corners = zip(("xmin", "ymin", "xmax", "ymax"), (box[0] + 1, box[1] + 1, *box[2:]), strict=True)
    tags = "".join(f"<{tag}>{value}</{tag}>" for tag, value in corners)
    return f"<object><name>{label}</name>{extra}<bndbox>{tags}</bndbox></object>\n"


def voc_file(name, objects, size=(WIDTH, HEIGHT)):
    stated = f"<size><width>{size[0]}</width><height>{size[1]}</height></size>"
    return f"<annotation><filename>{name}</filename>{stated}\n{objects}</annotation>\n"


def voc(folder):
    for name, objects in TRUTH.items():
        text = voc_file(name, "".join(voc_object(*item) for item in objects))
        write((folder / "Annotations" / name).with_suffix(".xml"), text)
    return folder / "Annotations"


def _labelme(folder, shape_type, points):
    for name, objects in TRUTH.items():
        shapes = [{"label": label, "points": points(box), "shape_type": shape_type} for box, label in objects]
        document = {"shapes": shapes, "imagePath": name, "imageWidth": WIDTH, "imageHeight": HEIGHT}
        write((folder / "images" / name).with_suffix(".json"), json.dumps(document, indent=1))
    return folder / "images"


def labelme_rectangles(folder):
    return _labelme(folder, "rectangle", lambda box: [[box[2], box[1]], [box[0], box[3]]])


def labelme_circles(folder):
    def centre_and_rim(box):
        x, y, radius = _circle(box)
        return [[x, y], [x + 0.6 * radius, y - 0.8 * radius]]

    return _labelme(folder, "circle", centre_and_rim)


def labelme_polygons(folder):
    return _labelme(folder, "polygon", _diamond)


def dlib(folder):
    box_tag = "<box left='{}' top='{}' width='{}' height='{}'><label>{}</label></box>\n"
    images = ""
    for name, objects in TRUTH.items():
        boxes = "".join(box_tag.format(*_xywh(box), label) for box, label in objects)
        images += f"<image file='images/{name}'>\n{boxes}</image>"
    return write(folder / "set.xml", f"<dataset><images>\n{images}</images></dataset>\n")


def opencv(folder):
    rows = [
        " ".join(map(str, [f"images/{name}", len(objects), *(v for box, _ in objects for v in _xywh(box))]))
        for name, objects in TRUTH.items()
        if objects
    ]
    write(folder / "bg.txt", "images/c.png\n")
    return write(folder / "info.dat", "\n".join(rows) + "\n")


def imagej(folder):
    for name, objects in TRUTH.items():
        with zipfile.ZipFile(folder / "images" / f"{name[:-4]}_RoiSet.zip", "w") as archive:
            for number, (box, label) in enumerate(objects):
                left, top, right, bottom = box
                oval = roifile.ImagejRoi(
                    roitype=roifile.ROI_TYPE.OVAL, left=left, top=top, right=right, bottom=bottom
                )
                roi = roifile.ImagejRoi.frompoints(_diamond(box)) if number else oval
                roi.name = f"{label}-{number}"
                archive.writestr(f"{roi.name}.roi", roi.tobytes())
    return folder / "images"


def _csv(folder, header, cells):
    rows = [header] if header else []
    for name, objects in TRUTH.items():
        rows += [",".join(map(str, [f"images/{name}", *cells(*item)])) for item in objects] or [
            f"images/{name},,,,"
        ]
    return write(folder / "set.csv", "\n".join(rows) + "\n")


def csv_headerless(folder):
    return _csv(folder, "", lambda box, label: [*map(float, box), label])


def csv_corners(folder):
    header = "filename,width,height,class,xmin,ymin,xmax,ymax"
    return _csv(folder, header, lambda box, label: [WIDTH, HEIGHT, label, *map(float, box)])


def csv_radius(folder):
    return _csv(folder, "image,x,y,radius,label", lambda box, label: [*_circle(box), label])


def csv_diameter(folder):
    header = "File,Centre X (px),Centre Y (px),Diameter (px),Class"
    return _csv(folder, header, lambda box, label: [*_circle(box)[:2], box[2] - box[0], label])


def csv_imagej_results(folder):
    rows = [
        ",".join(map(str, [number, f"{name}:0010-00{number}", 99, *_xywh(box), label]))
        for name, objects in TRUTH.items()
        for number, (box, label) in enumerate(objects, 1)
    ]
    text = "\n".join([" ,Label,Area,BX,BY,Width,Height,Class", *rows, "4,c.png,,,,,,", ""])
    return write(folder / "Results.csv", text)


def napari_shapes(folder):
    for name, objects in TRUTH.items():
        rows = [
            f"{number},polygon,{corner},{y - 0.5},{x - 0.5}\n"
            for number, (box, _) in enumerate(objects)
            for corner, (x, y) in enumerate(_diamond(box))
        ]
        text = "index,shape-type,vertex-index,axis-0,axis-1\n" + "".join(rows)
        write((folder / "images" / name).with_suffix(".csv"), text)
    return folder / "images"


def _via_regions(objects):
    for number, (box, label) in enumerate(objects):
        xs, ys = zip(*_diamond(box), strict=True)
        circle = {"name": "circle"} | dict(zip(("cx", "cy", "r"), _circle(box), strict=True))
        polygon = {"name": "polygon", "all_points_x": xs, "all_points_y": ys}
        yield {"shape_attributes": polygon if number else circle, "region_attributes": {"cell": label}}


def via_project(folder):
    files = {
        f"{name}1234": {"filename": name, "size": 1234, "regions": list(_via_regions(objects))}
        for name, objects in TRUTH.items()
    }
    return write(folder / "via.json", json.dumps({"_via_settings": {}, "_via_img_metadata": files}, indent=1))


def via_csv(folder):
    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    writer.writerow(["#filename", "region_count", "region_shape_attributes", "region_attributes"])
    for name, objects in TRUTH.items():
        for region in [each.values() for each in _via_regions(objects)] or [({}, {})]:
            writer.writerow([name, len(objects), *map(json.dumps, region)])
    return write(folder / "via.csv", text.getvalue())


def cvat(folder):
    box_tag = '<box label="{}" xtl="{}" ytl="{}" xbr="{}" ybr="{}" occluded="0"/>\n'
    images = "".join(
        f'<image name="{name}" width="{WIDTH}" height="{HEIGHT}">\n'
        + "".join(box_tag.format(label, *box) for box, label in objects)
        + "</image>"
        for name, objects in TRUTH.items()
    )
    return write(folder / "annotations.xml", f"<annotations><version>1.1</version>{images}</annotations>\n")


def dota(folder):
    for name, objects in TRUTH.items():
        rows = [" ".join(map(str, [*np.ravel(_diamond(box)), label, 0])) + "\n" for box, label in objects]
        write((folder / "labelTxt" / name).with_suffix(".txt"), "gsd:0.1\n" + "".join(rows))
    return folder


def feature(geometry, coordinates, kind="annotation", name=None, **members):
    properties = {"objectType": kind} | ({"classification": {"name": name}} if name else {})
    geometry = {"type": geometry, "coordinates": coordinates, **members}
    return {"type": "Feature", "geometry": geometry, "properties": properties}


def qupath(folder):
    for name, objects in TRUTH.items():
        features = [feature("Polygon", [(_diamond(box) * 2)[:5]], name=label) for box, label in objects]
        document = {"type": "FeatureCollection", "features": features}
        write((folder / "images" / name).with_suffix(".geojson"), json.dumps(document, indent=1))
    return folder / "images"


def masks(folder):
    (folder / "masks").mkdir()
    for name, objects in TRUTH.items():
        mask = np.zeros((HEIGHT, WIDTH), np.uint16)
        for number, ((x0, y0, x1, y1), _) in enumerate(objects, 300):
            mask[y0:y1, x0:x1] = number
        Image.fromarray(mask).save(folder / "masks" / name)
    return folder


TABLES = [csv_headerless, csv_corners, csv_radius, csv_diameter, csv_imagej_results]
WITHOUT_CLASSES = [opencv, masks, napari_shapes]
WRITERS = [
    *(
        coco,
        yolo_boxes,
        yolo_polygons,
        voc,
        labelme_rectangles,
        labelme_circles,
        labelme_polygons,
        dlib,
        imagej,
    ),
    *(via_project, via_csv, cvat, dota, qupath),
    *TABLES,
    *WITHOUT_CLASSES,
]
