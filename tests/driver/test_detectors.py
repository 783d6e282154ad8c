"""`validate --task`, on a detector that finds a green rectangle exactly."""

import json

import numpy as np
import onnx
import pytest
from harness import Graph, Project, floats, report, run
from PIL import Image

HEIGHT, WIDTH = 96, 160
# The size, the rectangle's corners, and its redness, which becomes its score.
PHOTOS = {
    "tall": ((160, 384), (48, 144, 128, 240), 255),
    "wide": ((640, 192), (240, 48, 400, 160), 128),
}
LETTERBOX = [{"resize": {"mode": "pad", "width": WIDTH, "height": HEIGHT}}]
TABLE = (
    "file\tclass\tx1\ty1\tx2\ty2\ntall.png\t1\t48\t144\t128\t240\nwide.png\t1\t240\t48\t400\t160\n"
)


def rectangle_finder(task, gain=0.9):
    """Its first candidate is the rectangle, in class 1 of 2. The others are empty, or copies."""
    g = Graph()
    x = g.input(1, 3, HEIGHT, WIDTH)
    green, red = (g.Slice(x, [channel], [channel + 1], [1]) for channel in (1, 2))

    def centre_and_size(across, count):
        profile = g.Reshape(g.ReduceMax(green, [across]), [1, 1, count])
        size = g.ReduceSum(profile, [2])
        return g.Div(g.ReduceSum(g.Mul(profile, floats(np.arange(count) + 0.5)), [2]), size), size

    (cx, width), (cy, height) = centre_and_size(2, WIDTH), centre_and_size(3, HEIGHT)
    box = [cx, cy, width, height]
    if task == "yolox":
        box = [g.Div(value, 8.0) for value in box]
        box[2:] = map(g.Log, box[2:])
    score = g.Mul(g.Reshape(g.ReduceMax(red), [1, 1, 1]), gain)
    objectness = [] if task == "yolov8" else [floats([[[1]]])]
    row = g.Concat(*box, *objectness, floats([[[0]]]), score, axis=2)
    cells = sum(HEIGHT * WIDTH // stride**2 for stride in (8, 16, 32))
    rows = g.Pad(row, [0, 0, 0, 0, cells - 1, 0], mode="constant" if task == "yolox" else "edge")
    g.Transpose(rows, perm=[0, 2, 1] if task == "yolov8" else [0, 1, 2])
    return g


class Finder(Project):
    def __init__(self, folder, task="yolov8", steps=LETTERBOX, gain=0.9):
        super().__init__(rectangle_finder(task, gain), folder)
        self.task, self.samples = task, folder / "photos"
        self.samples.mkdir()
        for name, (size, corners, red) in PHOTOS.items():
            photo = Image.new("RGB", size)
            photo.paste((red, 255, 0), corners)
            photo.save(self.samples / f"{name}.png")
        steps = [*steps, {"div": {"x": 255}}, {"transpose": {"axis": [2, 0, 1]}}]
        loader = {"dataset_path": "photos", "file_extensions": ["png"], "preprocessings": steps}
        self.compile("-c", self.write("config.json", json.dumps({"default_loader": loader})))

    def write(self, name, text, encoding="utf-8"):
        path = self.folder / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(text.encode(encoding))
        return path

    def detecting(self, *flags):
        return self.validating("--task", self.task, *flags)

    def score(self, labels):
        return report(*self.detecting("--labels", labels))["map_float"]

    def refusal(self, *flags):
        return run(*self.detecting(*flags), status=1).stderr

    def yolo_labels(self, tall, wide="1 0.5 0.5416667 0.25 0.5833333"):
        self.write("labels/wide.txt", wide)
        return self.write("labels/tall.txt", tall).parent


@pytest.fixture
def finder(tmp_path):
    return Finder(tmp_path)


def coco(**changes):
    images, annotations = [], []
    for index, (name, ((width, height), (x1, y1, x2, y2), _)) in enumerate(PHOTOS.items()):
        images.append({"id": index, "file_name": f"{name}.png", "width": width, "height": height})
        annotations.append(
            {"image_id": index, "category_id": 90, "bbox": [x1, y1, x2 - x1, y2 - y1]}
        )
    categories = [{"id": 90}, {"id": 7}]
    return {"images": images, "annotations": annotations, "categories": categories} | changes


@pytest.mark.parametrize("task", ["yolov8", "yolov5", "yolox"])
def test_each_task(task, tmp_path):
    finder = Finder(tmp_path, task)
    result = report(*finder.detecting("--labels", finder.write("labels.tsv", TABLE)))
    assert result["map_float"] == 100
    assert result["map_int8"] > 70
    assert [result[f"boxes_{key}"] for key in ["float", "int8", "lost", "gained"]] == [2, 2, 0, 0]


@pytest.mark.parametrize(
    "steps",
    [
        [{"resize": LETTERBOX[0]["resize"] | {"pad_location": "back"}}],
        [{"resize": {"width": WIDTH, "height": HEIGHT}}],
        [
            {"resize": {"mode": "torchvision", "size": 192}},
            {"centercrop": {"width": 192, "height": 176}},
            {"resize": {"mode": "pad", "width": WIDTH, "height": HEIGHT}},
        ],
    ],
)
def test_boxes_go_back_through_the_preprocessing(steps, tmp_path):
    finder = Finder(tmp_path, steps=steps)
    assert finder.score(finder.write("labels.tsv", TABLE)) == 100


def test_yolo_labels_as_they_are_saved(finder):
    for text in [
        "1 0.55 0.5 0.5 0.25\n",
        "\ufeffclass x y w h\r\n\r\n1.0\t0.55  0.5 0.5 0.25 \r\n\r\n",
        "1 0.55 0.5 0.5 0.25 0.87",
        "1, 0.55, 0.5, 0.5, 0.25",
        "1 0.3 0.375 0.8 0.4 0.5 0.625",
        "1 0.3 0.375 0.8 0.4 0.5 0.625 0.87",
    ]:
        assert finder.score(finder.yolo_labels(text)) == 100, text
    # An IoU of 0.72 is a hit at five thresholds. At the others, a miss comes before a hit.
    expected = 100 * (1 + 0.5 * 51 / 101) / 2
    assert finder.score(finder.yolo_labels("1 0.55 0.5 0.36 0.25")) == pytest.approx(expected)


def test_a_photo_without_a_file_has_no_objects(finder):
    labels = finder.yolo_labels("")
    (labels / "tall.txt").unlink()
    assert finder.score(labels) == 50
    assert "1 of 2 photos" in run(*finder.detecting("--labels", labels)).stderr
    assert "no photo has a labelled object" in finder.refusal("--labels", finder.out)


def test_yolo_labels_with_faults(finder):
    for text, cause in [
        ("1 88 192 80 96", "not a share"),
        ("1 0.5 0.5", "not a class and a box"),
        ("cat 0.55 0.5 0.5 0.25", "'cat' where a number belongs"),
        ("1 0,55 0,5 0,5 0,25", "with a point"),
        ("2 0.55 0.5 0.5 0.25", "the model has 2 classes"),
    ]:
        message = finder.refusal("--labels", finder.yolo_labels(text))
        assert "tall.txt: line 1" in message and cause in message


def test_tables_as_they_are_saved(finder):
    for text, encoding in [
        (TABLE.split("\n", 1)[1], "utf-8-sig"),
        ("Our labels\n\n" + TABLE.replace("\n", "\r\n"), "utf-16"),
        (TABLE.replace("\t", ";").replace("\nt", "\nC:\\a b\\t").replace("\nw", "\nD:/w"), "utf-8"),
        (
            'label,xmin,xmax,ymin,ymax,image\n1,48,128,144,240,"tall"\n1,240,400,48,160,wide',
            "utf-8",
        ),
    ]:
        assert finder.score(finder.write("labels.csv", text, encoding)) == 100, text


def test_tables_with_faults(finder):
    for text, cause in [
        (TABLE.replace("x2\ty2", "w\th"), "no column 'x2'"),
        (TABLE.replace("128", "20"), "line 2 has a box of negative size"),
        (TABLE.replace("\t160", ""), "line 3 is not"),
        (TABLE.replace(".png", ".jpg"), "no labels for 2 of 2 photos"),
        ("tall.png\t1\t0.3\t0.4\t0.8\t0.6", "no boxes in pixels"),
    ]:
        assert cause in finder.refusal("--labels", finder.write("labels.tsv", text))


def test_coco_labels_with_a_crowd(finder):
    labels = coco()
    assert finder.score(finder.write("coco.json", json.dumps(labels), "utf-8-sig")) == 100
    labels["annotations"][0] |= {"bbox": [0, 0, 160, 384], "iscrowd": 1}
    assert finder.score(finder.write("coco.json", json.dumps(labels))) == 100
    labels["annotations"][0]["iscrowd"] = False
    assert finder.score(finder.write("coco.json", json.dumps(labels))) < 26


def test_coco_labels_with_faults(finder):
    tall, wide = coco()["images"]
    for labels, cause in [
        (coco(images=[tall]), "such as 'wide.png'"),
        (coco(images=[tall, wide | {"width": 320}]), "they say 320 x 192"),
        (coco(categories=[{"id": 0}, {"id": 7}, {"id": 90}]), "3 categories"),
        (coco(categories=[{"id": 1}, {"id": 2}]), "category_id 90"),
        (coco()["annotations"], "not a COCO file"),
    ]:
        assert cause in finder.refusal("--labels", finder.write("coco.json", json.dumps(labels)))


def test_lost_boxes_are_counted_drawn_first_and_gated(tmp_path):
    # Against a float model that is surer, the dim rectangle is lost.
    finder = Finder(tmp_path, gain=0.4)
    onnx.save(rectangle_finder("yolov8").model(), finder.model)
    result = report(*finder.detecting("--draw", tmp_path / "drawn"))
    assert (result["boxes_lost"], result["boxes_gained"]) == (1, 0) and "map_float" not in result
    drawings = sorted((tmp_path / "drawn").iterdir())
    assert [path.name for path in drawings] == ["1_wide.jpg", "2_tall.jpg"]
    assert result["drawings"] == list(map(str, drawings))
    wide, tall = (np.int32(Image.open(path)) for path in drawings)
    assert wide.shape == (192, 640, 3) and wide[100, 239, 1] > 150
    assert wide[..., 2].max() < 150 < tall[..., 2].max()

    labels = finder.write("labels.tsv", TABLE.replace("\t48\t144", "\t0\t0"))
    message = run(*finder.detecting("--labels", labels, "--min_score", 50), status=3).stderr
    assert "int8 mAP is" in message

    onnx.save(rectangle_finder("yolov8", 0.1).model(), finder.model)
    result = report(*finder.detecting())
    assert (result["boxes_lost"], result["boxes_gained"]) == (0, 1)


def test_drawings_spare_the_inputs_and_come_all_or_none(finder):
    for folder in [finder.samples, finder.samples / "drawn"]:
        assert "within --input" in finder.refusal("--draw", folder)
    drawn = finder.folder / "drawn"
    for rank in "12":
        (drawn / f"{rank}_wide.jpg").mkdir(parents=True)
    assert "cannot write" in finder.refusal("--draw", drawn)
    assert all(path.is_dir() for path in drawn.iterdir())

    (finder.samples / "wide.png").unlink()
    photo = (finder.samples / "tall.png").rename(drawn / "1_tall.jpg")
    (finder.samples / "tall.png").symlink_to(photo)
    assert "would overwrite" in finder.refusal("--draw", drawn)


def test_arrays_have_boxes_but_no_photo(finder):
    np.save(finder.folder / "x.npy", np.ones((3, 3, HEIGHT, WIDTH)))
    finder.samples = finder.folder / "x.npy"
    assert report(*finder.detecting())["boxes_float"] == 3
    assert "is not a photo" in finder.refusal("--draw", finder.out)


@pytest.mark.parametrize(
    "task, taken_for, shape",
    [
        ("yolov8", "yolov5", "1x6x315"),
        ("yolov8", "yolox", "1x6x315"),
        ("yolov5", "yolov8", "1x315x7"),
        ("yolov5", "yolox", "1x315x7"),
    ],
)
def test_the_wrong_task(task, taken_for, shape, tmp_path):
    finder = Finder(tmp_path, task)
    finder.task = taken_for
    assert f"{shape} does not fit --task {taken_for}" in finder.refusal()


def test_a_classifier_is_no_detector(cnn):
    cnn.compile()
    assert "1x5 does not fit" in run(*cnn.validating("--task", "yolov8"), status=1).stderr
