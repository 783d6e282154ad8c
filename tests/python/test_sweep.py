import os
import shutil
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import distributed
import dx_com
import numpy as np
import onnx
import openpyxl
import pytest
from harness import ROOT

CLUSTER = {"host": "127.0.0.1", "dashboard_address": None, "n_workers": 1, "threads_per_worker": 2}


@pytest.fixture
def model(cnn, images):
    labels = np.array([next(iter(outputs.values())).argmax() for outputs in cnn.expected])
    return dx_com.Model(cnn.model, dataloader=iter([images]), test=iter([(images, labels)]))


def assert_measured(table, cnn):
    for row in table:
        summary = cnn.compile("--target", row["target"], "--precision", row["precision"])
        assert (row["error"], row["cycles"], row["top1_float"]) == (None, summary["cycles"], 100)
        assert row["sqnr_db"] == pytest.approx(min(cnn.validate().values()))


def test_local_processes_measure_every_point(cnn, model):
    table = dx_com.sweep([model], ["m1", "tiny"], {"precision": ["int8", "int16"]})
    points = [(row["target"], row["precision"]) for row in table]
    assert points == [("m1", "int8"), ("m1", "int16"), ("tiny", "int8"), ("tiny", "int16")]
    assert_measured(table, cnn)
    assert table.pareto("sqnr_db") == [table[0], table[1]]
    front, dots = table.plot("sqnr_db").data
    assert (len(front.x), len(dots.x)) == (2, 4)
    assert len(str(table).splitlines()) == 5


def test_a_dask_cluster_needs_none_of_the_callers_files(cnn, model):
    own = cnn.folder / "own"
    own.mkdir()
    onnx.save(cnn.graph.model(), own / "m.onnx", save_as_external_data=True, location="weights")
    shutil.copy(ROOT / "targets/tiny/target.textproto", own)
    model.model = own / "m.onnx"
    with distributed.LocalCluster(**CLUSTER) as cluster, distributed.Client(cluster) as client:

        class Apart:
            """The files are gone by the time that a worker starts."""

            scatter = client.scatter

            def submit(self, *arguments, **options):
                if not options:
                    own.rename(own.with_name("gone"))
                return client.submit(*arguments, **options)

        options = [{"precision": "int8"}]
        table = dx_com.sweep([model], [own / "target.textproto"], options, executor=Apart())
        plain = dx_com.Model(cnn.model, options={"calibration_data": cnn.samples})
        for executor in [client, client.get_executor()]:
            assert dx_com.sweep([plain], executor=executor)[0]["sqnr_db"] > 25
    own.with_name("gone").rename(own)
    assert_measured(table, cnn)


def test_failed_points_lose_no_others(cnn, model):
    models = [dx_com.Model("=none.onnx"), model]
    with ThreadPoolExecutor() as pool:
        table = dx_com.sweep(models, ["m2", "v3"], [{}, {"precison": "int8"}], executor=pool)
    assert [row["error"] is None for row in table] == [False] * 6 + [True, False]
    assert "none.onnx" in table[0]["error"] and "tiny" in table[4]["error"]
    assert "precison" in table[7]["error"]
    assert table.pareto() == [table[6]]
    table.to_excel(cnn.folder / "sweep.xlsx")
    cell = openpyxl.load_workbook(cnn.folder / "sweep.xlsx").active["A2"]
    assert (cell.value, cell.data_type) == ("=none", "s")


def test_a_killed_process_loses_only_its_point(cnn):
    def scored(metric):
        options = {"calibration_data": cnn.samples}
        return dx_com.Model(cnn.model, test=cnn.samples, metric=metric, options=options)

    table = dx_com.sweep([scored(lambda *_: os._exit(9)), scored(lambda x, _: len(x))])
    assert table[0]["error"] and table[1]["metric_int8"] == 4


def test_a_killed_dask_worker_loses_no_point(cnn):
    def dying_once(*_, marker=cnn.folder / "died"):
        if not marker.exists():
            marker.touch()
            os._exit(9)
        return 1

    options = {"calibration_data": cnn.samples}
    model = dx_com.Model(cnn.model, test=cnn.samples, metric=dying_once, options=options)
    with distributed.LocalCluster(**CLUSTER) as cluster, distributed.Client(cluster) as client:
        table = dx_com.sweep([model], ["m1", "v3", "tiny"], executor=client)
    assert [row.get("metric_int8") for row in table] == [1, 1, 1]


def test_a_point_does_not_depend_on_the_others(cnn, images):
    samples = np.concatenate([images * scale for scale in (1, 2, 4)])
    grid = [{}, {"calibration_num": 2}]
    with ThreadPoolExecutor() as pool:
        model = dx_com.Model(cnn.model, dataloader=samples, test=samples)
        table = dx_com.sweep([model], options=grid, executor=pool)
    for row, options in zip(table, grid, strict=True):
        alone = dx_com.compile(cnn.model, cnn.out, dataloader=samples, **options)
        assert row["sqnr_db"] == alone.validate(samples).outputs[0]["sqnr_db"]


def test_ctrl_c_does_not_wait_for_a_point(cnn):
    caller = os.getpid()

    def endless(*_):
        os.kill(caller, signal.SIGINT)
        time.sleep(1000)

    options = {"calibration_data": cnn.samples}
    with pytest.raises(KeyboardInterrupt):
        dx_com.sweep([dx_com.Model(cnn.model, test=cnn.samples, metric=endless, options=options)])
