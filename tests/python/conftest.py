import pytest

pytest.register_assert_rewrite("harness")

import dx_com  # noqa: E402
from harness import Graph, Project  # noqa: E402


@pytest.fixture
def g():
    return Graph()


@pytest.fixture
def cnn(g, tmp_path):
    return Project(g.classifier(), tmp_path)


@pytest.fixture
def images(cnn):
    """The project's samples, in one batch."""
    return cnn.graph.samples["image"][:, 0]


@pytest.fixture
def program(cnn):
    return dx_com.compile(cnn.model, cnn.out, calibration_data=cnn.samples)
