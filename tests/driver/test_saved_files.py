"""A file as an editor, a spreadsheet or NumPy saves it gives the clean file's result."""

import json
import re
import shutil
import subprocess
import unicodedata

import numpy as np
import pytest
from harness import DX_COM, ROOT, Graph, Project, report, run
from PIL import Image

CLASSES = 4


@pytest.fixture(scope="module")
def classifier(tmp_path_factory):
    """Compiled, and sample i is of class i. Tests only read its files."""
    g = Graph()
    samples = g.normal(CLASSES, 1, CLASSES, 2, 3) / 4
    samples[range(CLASSES), 0, range(CLASSES)] += 3
    g.Flatten(g.GlobalAveragePool(g.feed(samples, "x")))
    project = Project(g, tmp_path_factory.mktemp("classifier"))
    project.compile()
    return project


def simulated(project, path, folder):
    run("simulate", project.program, "--input", path, "-o", folder)
    return {str(it.relative_to(folder)): it.read_bytes() for it in folder.rglob("*.npz")}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_syntax_error_has_its_line_and_column(newline, encoding, classifier, tmp_path):
    text = '{ // one\n  /* two\n  three */ "inputs": {"x": [1, 4, 2, 3,],},\n  "a": 1 ; "b": 2\n}'
    (config := tmp_path / "c.json").write_text(text, encoding, newline=newline)
    message = run("inspect", classifier.model, "-c", config, status=1).stderr
    assert "c.json" in message and "line 4, column 10" in message


def test_an_untidy_config_gives_the_same_program(cnn):
    photos = cnn.folder / "photos"
    photos.mkdir()
    Image.fromarray(cnn.graph.random.integers(0, 256, (12, 12, 3), np.uint8)).save(photos / "a.png")
    steps = [{"div": {"x": 255}}, {"transpose": {"axis": [2, 0, 1]}}]
    loader = {"dataset_path": f"{photos}//", "preprocessings": steps}
    clean = json.dumps({"default_loader": loader}, indent="\t")
    untidy = "/* by hand */\n" + clean.replace("\n", ' // a "note", }\n') + "\n// the end"
    programs = []
    for text, encoding, newline in [(clean, "utf-8", "\n"), (untidy, "utf-8-sig", "\r\n")]:
        (cnn.folder / "c.json").write_text(text, encoding, newline=newline)
        run(*cnn.compiling("-c", cnn.folder / "c.json"))
        programs.append(cnn.program.read_bytes())
    assert programs[0] == programs[1]


def test_a_key_given_twice_is_named(classifier, tmp_path):
    (config := tmp_path / "c.json").write_text('{"calibration_num": 1, "calibration_num": 3}')
    assert "calibration_num" in run("inspect", classifier.model, "-c", config, status=1).stderr


def top1(project, labels, samples=None):
    flags = "--input", samples or project.samples, "--labels", labels
    return report("validate", project.program, "-m", project.model, *flags)["top1_int8"]


def label_lines(pattern, names=("0.npz", "1.npz", "2.npz", "3.npz")):
    """Right for all samples but the last, and in another order than theirs."""
    lines = [pattern.format(name, label) for name, label in zip(names, [0, 1, 2, 0], strict=True)]
    return "\n".join(reversed(lines)) + "\n"


@pytest.mark.parametrize(
    ("header", "pattern", "encoding"),
    [
        ("", "{},{}", "utf-8-sig"),
        ("", "  {}    {} ", "utf-8"),
        ("file, class\n", "{}, {}", "utf-8"),
        ("Run of May\n\nfile;class;;\n", "{};{};;", "utf-8"),
        ('"file","class"\n', '"{}","{}"', "utf-8"),
        ("file\tclass\n", "{}\t{}", "utf-16"),
        ("0,1\n", "{},{}", "utf-8"),
        ("", "samples\\{},{}", "utf-8"),
    ],
)
def test_labels_in_text(header, pattern, encoding, classifier, tmp_path):
    (labels := tmp_path / "labels.csv").write_text(
        header + label_lines(pattern), encoding, newline="\r\n"
    )
    assert top1(classifier, labels) == 75


def renamed(project, folder, names):
    folder.mkdir()
    for index, name in enumerate(names):
        shutil.copy(project.samples / f"{index}.npz", folder / name)
    return folder


def test_labels_of_names_with_spaces_commas_and_accents(classifier, tmp_path):
    names = ["a 1.npz", "b, c.npz", "été.npz", "猫 (2).npz"]
    (labels := tmp_path / "labels.csv").write_text(label_lines('"{}",{}', names), "utf-8")
    assert top1(classifier, labels, renamed(classifier, tmp_path / "samples", names)) == 75


def test_labels_that_count_from_one_are_refused(classifier, tmp_path):
    (labels := tmp_path / "l.txt").write_text("".join(f"{i}.npz {i + 1}\n" for i in range(CLASSES)))
    assert "3.npz" in run(*classifier.validating("--labels", labels), status=1).stderr


@pytest.mark.parametrize("dtype", [">i4", "<f8", "u1"])
def test_labels_in_a_column_of_any_type(dtype, classifier, tmp_path):
    np.save(tmp_path / "labels.npy", np.array([[0], [1], [2], [0]], dtype))
    assert top1(classifier, tmp_path / "labels.npy") == 75


FORMS = {
    "fortran": np.asfortranarray,
    "big-endian": lambda array: array.astype(">f4"),
    "both, as doubles": lambda array: np.asfortranarray(array.astype(">f8")),
    "no batch axis": lambda array: np.asfortranarray(array.squeeze()),
    "one more axis": lambda array: array[:, None],
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("count", [1, CLASSES])
def test_arrays_in_any_form(count, form, classifier, tmp_path):
    array = classifier.graph.samples["x"][:count, 0]
    (folder := tmp_path / "arrays").mkdir()
    np.save(folder / "clean.npy", array)
    np.save(folder / "plain.npy", FORMS[form](array))
    np.savez_compressed(folder / "named.npz", x=FORMS[form](array))
    np.savez_compressed(folder / "unnamed.npz", FORMS[form](array))
    with open(folder / "version3.npy", "wb") as file:
        np.lib.format.write_array(file, FORMS[form](array), (3, 0))
    results = simulated(classifier, folder, tmp_path / "results")
    assert len(results) == 5 and set(results.values()) == {results["clean.npz"]}


def test_the_form_of_calibration_data_changes_no_byte(cnn):
    cnn.compile()
    expected, stack = cnn.program.read_bytes(), cnn.graph.samples["image"][:, 0]
    np.savez_compressed(cnn.folder / "stack.npz", np.asfortranarray(stack.astype(">f8")))
    cnn.program.unlink()
    run(*cnn.compiling("--calibration_data", cnn.folder / "stack.npz"))
    assert cnn.program.read_bytes() == expected


@pytest.mark.parametrize(
    "name", ["mes données (1), 100% {x}", unicodedata.normalize("NFD", "été 模型"), "caf\udce9"]
)
def test_paths_with_spaces_and_accents(name, classifier, tmp_path):
    def here(*arguments):
        result = subprocess.run([DX_COM, *arguments, "--json"], cwd=folder, capture_output=True)
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)

    (folder := tmp_path / name).mkdir()
    shutil.copy(classifier.model, folder / f"{name}.onnx")
    renamed(classifier, folder / name, [f"{name} {index}.npz" for index in range(CLASSES)])
    model, program = ("-m", f"{name}.onnx"), f"{name} out/{name}.npu"
    here("calibrate", *model, "--calibration_data", name, "-o", f"{name}.table")
    here("compile", *model, "--calibration_table", f"{name}.table", "-o", f"{name} out")
    assert (folder / program).read_bytes() == classifier.program.read_bytes()
    assert here("validate", program, *model, "--input", name)["bit_exact"]
    assert here("profile", program, "-o", f"{name} profile")["cycles"] > 0
    here("simulate", program, "--input", name, "-o", f"{name} results")
    for file, expected in simulated(classifier, classifier.samples, tmp_path / "clean").items():
        assert (folder / f"{name} results" / f"{name} {file}").read_bytes() == expected


def test_a_config_names_photos_with_accents(cnn):
    (photos := cnn.folder / "photos d'été").mkdir()
    Image.new("RGB", (12, 12), "red").save(photos / "ça va.png")
    loader = {"dataset_path": photos.name, "preprocessings": [{"transpose": {"axis": [2, 0, 1]}}]}
    for escaped, encoding in [(True, "ascii"), (False, "utf-8"), (False, "utf-16")]:
        text = json.dumps({"default_loader": loader}, ensure_ascii=escaped)
        (cnn.folder / "c.json").write_text(text, encoding)
        assert report(*cnn.compiling("-c", "c.json"), cwd=cnn.folder)["samples"] == 1


def save_samples(project, folder, names):
    for name, sample in zip(names, project.graph.samples["x"], strict=True):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        with open(folder / name, "wb") as file:
            (np.savez if name.endswith("npz") else np.save)(file, sample)
    return folder


@pytest.mark.parametrize(
    "names",
    [
        {"a.npy": "a.npy", "a.npz": "a.npz", "a.NPY": "a.NPY", "b.npy": "b"},
        {"a.npy": "a", "cats/a.npy": "cats/a", "dogs/a.npy": "dogs/a", "a.1.npy": "a.1"},
    ],
)
def test_files_with_one_stem_keep_their_own_results(names, classifier, tmp_path):
    clean = simulated(classifier, classifier.samples, tmp_path / "clean")
    results = simulated(
        classifier, save_samples(classifier, tmp_path / "in", names), tmp_path / "r"
    )
    assert results == {f"{it}.npz": clean[f"{i}.npz"] for i, it in enumerate(names.values())}


def test_results_that_would_still_share_a_name_are_refused(classifier, tmp_path):
    folder = save_samples(classifier, tmp_path / "in", ["a.npy", "a.npz", "a.npy.npy", "b.npy"])
    command = "simulate", classifier.program, "--input", folder, "-o", tmp_path / "results"
    assert "a.npy.npy" in run(*command, status=1).stderr
    assert not (tmp_path / "results").exists()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_target_as_windows_saves_it(encoding, tmp_path):
    [text] = re.findall(r"```textproto\n(.*?)```", (ROOT / "docs/npu.md").read_text(), re.DOTALL)
    (path := tmp_path / "mine.textproto").write_text(text)
    expected = run("inspect", path).stdout
    path.write_text("# Größer\n" + text.replace("\n", "\t# a note\n"), encoding, newline="\r\n")
    assert run("inspect", path).stdout == expected


def test_a_table_in_utf16(cnn):
    cnn.compile()
    expected, table = cnn.program.read_bytes(), cnn.folder / "m.table"
    run("calibrate", "-m", cnn.model, "--calibration_data", cnn.samples, "-o", table)
    table.write_text(table.read_text(), "utf-16", newline="\r\n")
    cnn.program.unlink()
    run(*cnn.compiling("--calibration_table", table))
    assert cnn.program.read_bytes() == expected
