"""Configs and command lines as DX-COM's users have them."""

import json
import os
from pathlib import Path

import pytest
from harness import report, run

UNTIDY = """{
  // Comments may hold "quotes, and ] too.
  "inputs": {"image": [1, 3, 12, 12,],},
  "calibration_num": 3.0, /* , */
  "model_name": "caf\u00e9 \\" ,]",
  "default_loader": {"dataset_path": "./samples//", /* the last */ },
}"""

ANCHORS = {"type": 0, "num_classes": 2, "conf_thres": 0.5, "layer": {"a": {"num_anchors": 3}}}
HEAD = {"bbox": "b", "cls_conf": "c"}
YOLOV8 = {"type": 1, "num_classes": 2, "conf_thres": 0.5, "layer": [HEAD]}
YOLOX = YOLOV8 | {"layer": [{key: key + n for key in [*HEAD, "obj_conf"]} for n in "12"]}
TOPK = {"type": 2, "num_classes": 2, "layer": [HEAD, {"bbox": "d", "cls_conf": "e"}]}


def with_config(project, config):
    path = project.folder / "config.json"
    path.write_text(config if isinstance(config, str) else json.dumps(config))
    return project.compiling("-c", path, "--calibration_data", project.samples)


def assert_parses(path):
    """The config is read first, so a complaint about the model means that it passed."""
    message = run("inspect", "absent.onnx", "-c", path, status=1).stderr
    assert "cannot read the model" in message


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_an_untidy_file(encoding, cnn):
    text = "\ufeff" + UNTIDY if encoding == "utf-16-be" else UNTIDY
    (cnn.folder / "c.json").write_text(text, encoding, newline="\r\n")
    assert report(*cnn.compiling("-c", "c.json"), cwd=cnn.folder)["samples"] == 3


def test_keys_with_no_effect_get_a_line_each(cnn):
    cnn.compile()
    plain = cnn.program.read_bytes()
    config = {
        "custom_loader": {"package": "loaders.Faces"},
        "quantization_device": "cuda:1",
        "num_samples": 1024,
        "train_batchsize": 32,
        "model_type": "ONNX",
        "qmaster": {"epochs": 1},
        "pre_optimize": [],
        "gpu": True,
        "num_sample": 8,
    }
    lines = run(*with_config(cnn, config)).stderr.splitlines()
    for key, line in zip(config, lines, strict=True):
        assert f"'{key}' has no effect" in line
    assert "did you mean 'num_samples'?" in lines[-1]
    assert cnn.program.read_bytes() == plain


def test_iqr_becomes_mse(cnn):
    result = run(*with_config(cnn, {"calibration_method": "iqr"}), "--opt_level", 0)
    assert "'mse' takes the place of 'iqr'" in result.stderr
    assert "mse on 4 samples" in result.stdout


@pytest.mark.parametrize(
    ("config", "text"),
    [
        ("", "not valid JSON"),
        ("[]", "not a JSON object"),
        ('{"a": 1,\n"b": True}', "line 2"),
        ('{"a": 1} /* open', "not valid JSON"),
        ({"input": {}}, "did you mean 'inputs'?"),
        ({"inputs": {"image": [-1, 3, 12, 12]}}, "'inputs.image' has a wrong value"),
        ({"inputs": {"image": ["N", 3, 12, 12]}}, "'inputs' has a wrong value"),
        ({"calibration_method": "EMA"}, "did you mean 'ema'?"),
        ({"calibration_num": 2.5}, "it is 2.5"),
        ({"calibration_num": 0}, "a whole number from 1"),
        ({"dataset_path": "x"}, "move it into 'default_loader'"),
        ({"default_loader": {"calibration_num": 1}}, "move it out of 'default_loader'"),
        ({"default_loader": {"preprocessing": []}}, "did you mean 'preprocessings'?"),
        ({"default_loader": {"preprocessings": {"div": {"x": 1}}}}, "not a list of steps"),
        ({"default_loader": {"preprocessings": [{"normalise": {}}]}}, "did you mean 'normalize'?"),
        ({"ppu": {}}, "'ppu.type' is missing"),
        ({"ppu": YOLOV8 | {"type": 3}}, "0, 1 or 2"),
        ({"ppu": YOLOV8 | {"conf_thres": 25}}, "from 0 to 1"),
        ({"ppu": {"type": 1, "num_classes": 1, "conf_thresh": 0.5}}, "did you mean 'conf_thres'?"),
        ({"ppu": YOLOV8 | {"num_classes": 0}}, "'ppu.num_classes' has a wrong value"),
        ({"ppu": YOLOV8 | {"layer": []}}, "'ppu.layer' has a wrong value"),
        ({"ppu": YOLOV8 | {"layer": [{"bbox": "b"}]}}, "'ppu.layer[0].cls_conf' is missing"),
        ({"ppu": YOLOV8 | {"layer": [HEAD | {"obj_cnf": "o"}]}}, "did you mean 'obj_conf'?"),
        ({"ppu": YOLOV8 | {"layer": TOPK["layer"]}}, "has no 'obj_conf'"),
        ({"ppu": TOPK | {"layer": YOLOX["layer"]}}, "has 'obj_conf'"),
        ({"ppu": TOPK | {"layer": [HEAD, HEAD]}}, "'b' twice"),
        ({"ppu": ANCHORS | {"layer": [HEAD]}}, "each head's Conv node"),
        ({"ppu": ANCHORS | {"layer": {"a": {}}}}, "'ppu.layer.a.num_anchors' is missing"),
        ({"ppu": ANCHORS | {"activation": "sigmoid"}}, "did you mean 'Sigmoid'?"),
    ],
)
def test_a_mistake_is_named(config, text, cnn):
    message = run(*with_config(cnn, config), status=1).stderr
    assert "config.json: " in message and text in message and "fix: " in message


@pytest.mark.parametrize("ppu", [ANCHORS, YOLOV8, YOLOX, TOPK, TOPK | {"topk": 100}])
def test_each_kind_of_ppu_parses(ppu, tmp_path):
    (tmp_path / "c.json").write_text(json.dumps({"ppu": ppu}))
    assert_parses(tmp_path / "c.json")


@pytest.mark.skipif("DX_CONFIGS" not in os.environ, reason="DX_CONFIGS names a folder of configs")
def test_a_folder_of_configs_parses():
    paths = list(Path(os.environ["DX_CONFIGS"]).glob("*.json"))
    assert paths
    for path in paths:
        assert_parses(path)


def test_flags_with_no_effect_get_a_line_each(cnn):
    flags = [
        "--use_gpu False",
        "--use_q_pro",
        "--quant_diagnosis",
        "--verbose",
        "--jobs 4",
        "--shrink",
        "--checkpoint m.qxnn",
    ]
    others = "--dataset_path", cnn.samples, "--recalibration_method", "ema"
    result = run(*cnn.compiling(*" ".join(flags).split(), *others, "--aggressive_partitioning"))
    for flag, line in zip(flags, result.stderr.splitlines(), strict=True):
        assert flag.replace("=", " ").split()[0] + " has no effect" in line
    assert "ema on 4 samples" in result.stdout


def test_wrong_flags():
    assert "nothing to resume" in run("--checkpoint", "m.qxnn", "-o", "out", status=2).stderr
    assert "did you mean '--gen_log'?" in run("--genlog", status=2).stderr


def test_info_is_the_version():
    assert run("-i").stdout == run("--info").stdout == run("--version").stdout


def test_the_log_holds_what_was_said(cnn):
    log = cnn.out / "compiler.log"
    command = with_config(cnn, {"model_name": "m"})
    run(*command)
    assert not log.exists()
    result = run(*command, "--gen_log", "--shrink")
    assert log.read_text().endswith(result.stderr + result.stdout)
    result = run(*with_config(cnn, "{"), "--gen_log", status=1)
    assert log.read_text().endswith(result.stderr.removeprefix("dx_com: "))
