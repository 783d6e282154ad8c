import numpy as np
import pytest
from harness import Project, report


def input_range(project, method):
    assert (
        project.compile("--calibration_method", method, "--bare_calibration")["calibration_method"]
        == method
    )
    [port] = report("inspect", project.program)["inputs"]
    return (np.array([0, 255]) - port["zero_point"][0]) * port["scale"][0]


def test_minmax_and_ema(g, tmp_path):
    x = g.input(1, 2)
    g.samples[x][:] = [[[0, high]] for high in (10, 20, 10, 10)]
    g.MatMul(x, g.normal(g.shapes[x][1], 1))
    project = Project(g, tmp_path)
    assert input_range(project, "minmax") == pytest.approx([0, 20])
    # Each sample moves the average a tenth of the way: 10, 11, 10.9, 10.81.
    assert input_range(project, "ema") == pytest.approx([0, 10.81])


def test_mse_clips_a_rare_outlier(g, tmp_path):
    x = g.input(1, 30000)
    g.samples[x][:] = g.random.uniform(0, 1, g.samples[x].shape)
    g.samples[x][2, 0, 7] = 10
    g.MatMul(x, g.normal(g.shapes[x][1], 1))
    # The error is (10 - high)^2 + 120000 * (high / 255)^2 / 12, which is least at 8.67.
    assert input_range(Project(g, tmp_path), "mse") == pytest.approx([0, 8.67], abs=0.4)


@pytest.mark.parametrize("method", ["minmax", "ema", "mse"])
def test_each_method_gives_a_good_program(method, cnn):
    cnn.compile("--calibration_method", method)
    cnn.assert_matches()


def test_random_calibration_is_flagged_wherever_it_is_used(cnn):
    assert report(*cnn.compiling("--random_calibration"))["random_calibration"]
    assert report(*cnn.validating())["random_calibration"]


def test_the_pieces_of_a_long_sum_are_not_rounded(g, tmp_path):
    x = g.input(8, 10000)
    g.samples[x][:] = g.random.integers(0, 256, g.samples[x].shape)
    g.ReduceSum(x, [1])
    # The input is exact, which leaves only the rounding of the 16-bit output.
    Project(g, tmp_path).check(floor=90)


def test_mse_sees_every_value_of_a_large_tensor(g, tmp_path):
    x = g.input(1, 1, 512, 512, scale=0.1)
    g.samples[x][..., 3::8] += 5
    g.conv(x, 2, 1, 1, 1)
    project = Project(g, tmp_path)
    assert input_range(project, "mse")[1] > 5


@pytest.mark.parametrize("method", ["ema", "mse"])
def test_a_largest_value_that_is_picked_is_never_clipped(method, g, tmp_path):
    x = g.input(1, 20000)
    g.samples[x][2, 0, 7] = 9
    g.ReduceMax(x, [1])
    g.MatMul(x, g.normal(20000, 1))
    project = Project(g, tmp_path)
    project.compile("--calibration_method", method, "--bare_calibration")
    assert project.results(project.program)[2][g.output_names()[0]] == pytest.approx(9, abs=0.05)


def test_a_limit_takes_samples_from_the_whole_set(g, tmp_path):
    x = g.input(1, 2)
    g.samples[x][:] = [[[0, high]] for high in (1, 2, 3, 4)]
    g.MatMul(x, g.normal(g.shapes[x][1], 1))
    project = Project(g, tmp_path)
    assert project.compile("--calibration_num", 2, "--bare_calibration")["samples"] == 2
    assert report("inspect", project.program)["inputs"][0]["scale"] == [pytest.approx(3 / 255)]


def test_an_archive_may_hold_other_arrays(cnn):
    np.savez(cnn.samples / "4.npz", names=np.array(["cat"]), **cnn.graph.sample(0))
    assert cnn.compile()["samples"] == 5
