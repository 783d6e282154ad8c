"""A file from a stranger does no harm, and a command that is stopped loses nothing."""

import fcntl
import os
import pickle
import re
import resource
import signal
import subprocess

import numpy as np
import onnx
import pytest
from harness import DX_COM, ROOT, Project, report, run


@pytest.fixture(params=["npu", "host", "branch"])
def external(request, g, tmp_path):
    """One constant, in `model/m.data`. A node on the NPU reads it, or one on the host."""
    x = g.input(1, 4, 8, 8)
    if request.param == "npu":
        g.Conv(x, g.weights(16, 4, 3, 3))
    elif request.param == "host":
        g.GridSample(x, g.normal(1, 20, 20, 2) / 2)
    else:
        branch = onnx.parser.parse_graph(f"own () => (float[1,4,8,8] y) {{ y = Add({x}, w) }}")
        branch.initializer.append(onnx.numpy_helper.from_array(g.normal(1, 4, 8, 8), "w"))
        other = onnx.parser.parse_graph(f"other () => (float[1,4,8,8] z) {{ z = Neg({x}) }}")
        g.If(g.booleans(), then_branch=branch, else_branch=other, name="choice")
    project = Project(g, tmp_path / "model")
    onnx.save(g.model(), project.model, save_as_external_data=True, location="m.data")
    return project


def move_data(project, path, location):
    """Moves the data to `path`, and has the model look for it at `location`."""
    path.parent.mkdir(exist_ok=True)
    (project.folder / "m.data").rename(path)
    model = onnx.load(project.model, load_external_data=False)
    graphs = [model.graph, *(it.g for node in model.graph.node for it in node.attribute)]
    [tensor] = [tensor for graph in graphs for tensor in graph.initializer]
    [entry] = [entry for entry in tensor.external_data if entry.key == "location"]
    entry.value = str(location)
    project.model.write_bytes(model.SerializeToString())


def test_external_data_in_a_subfolder_is_read(external):
    move_data(external, external.folder / "weights" / "m.data", "weights/m.data")
    external.assert_float_matches()


@pytest.mark.parametrize("location", ["../private", "samples/../../private", "{}/private"])
def test_external_data_above_the_model_is_refused(location, external, tmp_path):
    move_data(external, tmp_path / "private", location.format(tmp_path))
    external.assert_refused("outside the model's folder")


@pytest.mark.parametrize("linked", ["file", "folder"])
def test_external_data_behind_a_link_that_leads_out_is_refused(linked, external, tmp_path):
    data = tmp_path / "private" / "m.data"
    move_data(external, data, "link" if linked == "file" else "link/m.data")
    (external.folder / "link").symlink_to(data if linked == "file" else data.parent)
    external.assert_refused("outside the model's folder")


class Marker:
    """Makes a folder if it is ever unpickled."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


@pytest.mark.parametrize("name", ["objects.npy", "objects.npz", "bare.npy"])
def test_a_pickle_is_refused_and_not_loaded(name, cnn):
    marker, path = cnn.folder / "loaded", cnn.folder / name
    objects = np.full(4, Marker(marker), object)
    if name == "bare.npy":
        path.write_bytes(pickle.dumps(objects))
    else:
        (np.save if path.suffix == ".npy" else np.savez)(path, objects)
    cause = "not a readable NumPy array" if name == "bare.npy" else "does not hold numbers"
    cnn.compile()
    commands = [
        cnn.compiling("--calibration_data", path),
        ("simulate", cnn.program, "--input", path, "-o", cnn.folder / "results"),
    ]
    if path.suffix == ".npy":
        commands.append(cnn.validating("--labels", path))
    for command in commands:
        message = run(*command, status=1).stderr
        assert name in message and cause in message
    assert not marker.exists()


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


class Rerun:
    """A command whose folder holds the files of an earlier run on other samples."""

    def __init__(self, name, project):
        self.folder, samples = project.folder / "kept", project.folder / "arrays"
        samples.mkdir()
        model = "-m", project.model, "--calibration_data", samples
        words = {
            "compile": [*model, "--export_qdq", "-o"],
            "calibrate": [*model, "-o"],
            "simulate": [project.program, "--input", samples, "-o"],
            "profile": [project.program, "-o"],
        }[name]
        fresh = project.folder / "fresh"
        file = "m.table" if name == "calibrate" else ""
        for scale, target, folder in [(1, "m1", self.folder), (3, "tiny", fresh)]:
            for index, sample in enumerate(project.graph.samples["image"]):
                np.save(samples / f"{index}.npy", scale * sample)
            if name in ["simulate", "profile"]:
                project.compile("--target", target)
            run(name, *words, folder / file)
        self.command = [DX_COM, name, *words, self.folder / file]
        self.earlier, self.later = contents(self.folder), contents(fresh)
        assert self.earlier != self.later

    def start(self, prepare):
        return subprocess.run(
            self.command, preexec_fn=prepare, close_fds=False, capture_output=True, text=True
        )

    def signal_at_first_write(self, number):
        """The kernel sends the signal, so that it never comes too early or too late."""

        def prepare():
            signal.signal(signal.SIGINT, signal.SIG_DFL)
            folder = os.open(self.folder, os.O_RDONLY)
            os.set_inheritable(folder, True)
            fcntl.fcntl(folder, fcntl.F_SETSIG, number)
            fcntl.fcntl(folder, fcntl.F_NOTIFY, fcntl.DN_MODIFY)

        return self.start(prepare)

    def with_room_for(self, size, handler):
        def prepare():
            signal.signal(signal.SIGXFSZ, handler)
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

        return self.start(prepare)

    def files(self):
        """Those that have an earlier file's name."""
        return {name: data for name, data in contents(self.folder).items() if name in self.earlier}


@pytest.fixture(params=["compile", "calibrate", "simulate", "profile"])
def rerun(request, cnn):
    return Rerun(request.param, cnn)


def test_a_signal_while_writing_leaves_the_earlier_files(rerun):
    assert rerun.signal_at_first_write(signal.SIGKILL).returncode == -signal.SIGKILL
    assert rerun.files() == rerun.earlier
    # A command that has nothing left to do but write may also finish.
    status = rerun.signal_at_first_write(signal.SIGINT).returncode
    assert (status, rerun.files()) in [(-signal.SIGINT, rerun.earlier), (0, rerun.later)]
    subprocess.run(rerun.command, check=True, capture_output=True)
    assert rerun.files() == rerun.later


def test_ctrl_c_while_writing_leaves_no_temporary_file(rerun):
    rerun.signal_at_first_write(signal.SIGINT)
    assert [name for name in contents(rerun.folder) if name.startswith(".")] == []


def test_a_failed_write_changes_nothing(rerun):
    # Either no file fits, or all do but the largest.
    for size in [16, max(map(len, rerun.later.values())) - 1]:
        result = rerun.with_room_for(size, signal.SIG_IGN)
        assert result.returncode == 1
        assert f"cannot write '{rerun.folder}" in result.stderr and "too large" in result.stderr
        assert contents(rerun.folder) == rerun.earlier


def test_a_shells_limit_on_file_size_is_an_ordinary_failure(rerun):
    result = rerun.with_room_for(16, signal.SIG_DFL)
    assert result.returncode == 1 and "cannot write" in result.stderr
    assert contents(rerun.folder) == rerun.earlier


def test_every_command_names_a_programs_unknown_version(cnn):
    cnn.compile()
    # Field 1 once more, and the last value counts.
    cnn.program.write_bytes(cnn.program.read_bytes() + bytes([8, 99]))
    results = cnn.folder / "results"
    for command in [
        ("simulate", cnn.program, "--input", cnn.samples, "-o", results),
        ("profile", cnn.program, "-o", results),
        ("diff", cnn.program, cnn.program),
        ("inspect", cnn.program),
        cnn.validating(),
    ]:
        message = run(*command, status=1).stderr
        assert "m.npu" in message and "format version 99" in message
    assert not results.exists()


@pytest.mark.parametrize("more", ["", "field_of_the_future: 1\n"])
def test_a_tables_unknown_version_is_named(more, cnn):
    table = cnn.folder / "m.table"
    report("calibrate", "-m", cnn.model, "-o", table, "--calibration_data", cnn.samples)
    table.write_text(table.read_text().replace("format_version: 1", "format_version: 99") + more)
    for flag in ["--calibration_table", "--precisions_from"]:
        cnn.assert_refused("m.table", "version 99", flags=[flag, table])


HEADER = '<ir_version: 10, opset_import: ["": 19, "local": 1]>'
FUNCTION = '<domain: "local", opset_import: ["": 19, "local": 1]>'


def model(body, inputs="float[1] x", functions=()):
    """A model from its nodes in ONNX's text format. Its output is `y`."""
    text = "".join(f"\n{FUNCTION} {function}" for function in functions)
    return onnx.parser.parse_model(f"{HEADER} m ({inputs}) => (float[] y) {{ {body} }} {text}")


def constant(name, *values):
    return f"{name} = Constant <value_ints = {list(values)}> ()\n"


def capped(*arguments):
    """The message of a refusal that took under 4 GB and 20 seconds."""
    result = subprocess.run(
        [DX_COM, *arguments, "--threads", "1"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30)),
        capture_output=True,
        text=True,
        timeout=20,
    )
    assert result.returncode == 1, result.stderr[:1000]
    assert not re.search("out of memory|bad_alloc|allocate|internal", result.stderr), result.stderr
    assert "\n  fix: " in result.stderr and len(result.stderr) < 2000
    return result.stderr


def refusal(proto, folder, *flags):
    """Without the folder, whose name has the test's own words."""
    (folder / "m.onnx").write_bytes(proto.SerializeToString())
    files = "-m", folder / "m.onnx", "-o", folder / "out"
    message = capped("compile", *files, "--random_calibration", *flags)
    assert not (folder / "out").exists()
    return message.replace(str(folder), "")


def grown(op, count):
    """Nodes that make `count` values and sum them."""
    return {
        "Expand": constant("n", count) + "big = Expand(x, n)",
        "Tile": constant("n", count) + "big = Tile(x, n)",
        "ConstantOfShape": constant("n", count) + "c = ConstantOfShape(n) big = Add(c, x)",
        "Range": f"""a = Constant <value_float = 0.0> () b = Constant <value_float = {count}.0> ()
            d = Constant <value_float = 1.0> () c = Range(a, b, d) big = Add(c, x)""",
    }[op] + " y = ReduceSum(big)"


@pytest.mark.parametrize("shape", ["1,5000000000", "1,3,100000,100000", "4294967296,4294967296"])
def test_a_huge_input_is_refused(shape, tmp_path):
    message = refusal(model("y = Relu(x)", f"float[{shape}] x"), tmp_path)
    assert shape.replace(",", "x") in message


@pytest.mark.parametrize("count", [5 * 10**9, 2**40])
@pytest.mark.parametrize("op", ["Expand", "Tile", "ConstantOfShape", "Range"])
def test_a_node_that_makes_billions_of_values_is_refused(op, count, tmp_path):
    assert op in refusal(model(grown(op, count)), tmp_path)


HUGE = 2**45


@pytest.mark.parametrize(
    "body",
    [
        constant("n", HUGE, 1, 4, 4) + 'y = Resize <mode = "cubic"> (x, , , n)',
        "s = Constant <value_floats = [1.0, 1.0, 1.0, 1e13]> () y = Resize(x, , s)",
        constant("n", *[0] * 7, HUGE) + 'y = Pad <mode = "edge"> (x, n)',
        f"y = MaxPool <kernel_shape = [1, {2 * HUGE}], pads = [0, {HUGE}, 0, {HUGE}]> (x)",
        f"y = ConvTranspose <strides = [1, {HUGE}]> (x, x)",
        constant("n", HUGE)
        + "v = Constant <value_floats = [0.0, 1.0]> () i = ArgMax(x) y = OneHot(i, n, v)",
    ],
)
def test_a_huge_length_is_refused_before_any_table_is_made(body, tmp_path):
    assert "too large" in refusal(model(body, "float[1,1,4,4] x"), tmp_path)


def test_a_huge_constant_without_its_data_is_refused(tmp_path):
    proto = model("y = Add(x, w)")
    proto.graph.initializer.add(name="w", data_type=1, dims=[2 * 10**9], raw_data=bytes(4))
    assert "'w'" in refusal(proto, tmp_path)


def long_loop(start):
    body = f"""trips = Constant <value_int = 1000000000> ()
        one = Constant <value_floats = [1.0]> () yes = Constant <value = bool {{1}}> ()
        last = Loop(trips, yes, {start}) <body = step (int64 i, bool go, float[1] v)
            => (bool on, float[1] w) {{ on = Identity(go) w = Sin(v) }}>
        y = Add(last, x)"""
    return model(body)


def test_a_billion_trips_on_constants_are_refused(tmp_path):
    assert "Loop" in refusal(long_loop("one"), tmp_path)


def test_a_billion_trips_on_an_input_are_refused_before_they_run(tmp_path):
    onnx.save(long_loop("x"), tmp_path / "m.onnx")
    np.save(tmp_path / "x.npy", np.ones(1))
    files = "--input", tmp_path / "x.npy", "-o", tmp_path / "results"
    assert "Loop" in capped("simulate", tmp_path / "m.onnx", *files)


def test_branches_nested_too_deeply_are_refused(tmp_path):
    proto = model("", "float[1] x, bool c")
    graph = proto.graph
    for level in range(40):
        node = graph.node.add(op_type="If", input=["c"], output=[graph.output[0].name])
        other, graph = (
            node.attribute.add(name=name, type=onnx.AttributeProto.GRAPH).g
            for name in ["else_branch", "then_branch"]
        )
        for branch, name in [(other, f"e{level}"), (graph, f"t{level}")]:
            branch.name = name
            branch.output.append(onnx.helper.make_tensor_value_info(name, 1, [1]))
        other.node.add(op_type="Neg", input=["x"], output=[other.name])
    graph.node.add(op_type="Relu", input=["x"], output=[graph.name])
    assert re.search("nest|deep", refusal(proto, tmp_path))


def calls(levels, body):
    """Functions of which each calls the one before, which `body` writes as `{0}`."""
    functions = [f"F{i + 1} (a) => (b) {{ {body.format(f'local.F{i}')} }}" for i in range(levels)]
    return model(f"y = local.F{levels}(x)", functions=["F0 (a) => (b) { b = Sin(a) }", *functions])


def test_a_function_that_calls_itself_is_refused(tmp_path):
    proto = model("y = local.F(x)", functions=["F (a) => (b) { b = local.F(a) }"])
    assert "functions cannot be inlined" in refusal(proto, tmp_path)


def test_functions_that_call_too_deeply_are_refused(tmp_path):
    assert "depth" in refusal(calls(9000, "b = {0}(a)"), tmp_path)


@pytest.mark.parametrize("levels", [20, 40])
def test_a_million_nodes_or_more_are_refused(levels, tmp_path):
    message = refusal(calls(levels, "t = {0}(a) b = {0}(t)"), tmp_path)
    assert "nodes" in message


def test_a_layer_of_too_many_products_is_refused(tmp_path):
    # Operands of 256 MB and 1 MB, for 1.5 * 10**13 products.
    body = constant("n", 1, 1, 8192, 8192) + constant("k", 1, 1, 512, 512)
    body += "a = Expand(x, n) w = ConstantOfShape <value = float[1] {1}> (k) y = Conv(a, w)"
    message = refusal(model(body), tmp_path, "--target", "tiny")
    assert "Conv" in message


@pytest.mark.parametrize("key", ["inputs", "model_name"])
@pytest.mark.parametrize("brackets", [("[", "]"), ('{"a":', "}")], ids=["lists", "objects"])
def test_a_config_nested_too_deeply_is_refused(key, brackets, tmp_path):
    config, depth = tmp_path / "c.json", 200_000
    config.write_text(f'{{"{key}": {brackets[0] * depth} 1 {brackets[1] * depth}}}')
    assert "c.json" in refusal(model("y = Relu(x)"), tmp_path, "-c", config)


def test_a_product_cut_into_millions_of_tiles_is_refused(tmp_path):
    text = (ROOT / "targets/tiny/target.textproto").read_text()
    (target := tmp_path / "small.textproto").write_text(
        re.sub(r"sram_bytes: \w+", "sram_bytes: 4096", text)
    )
    proto = model("y = MatMul(a, b)", "float[3072,3072] a, float[3072,3072] b")
    assert "MatMul" in refusal(proto, tmp_path, "--target", target, "--precision", "int8")
