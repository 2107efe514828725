//! The extension module behind the `inbounds` package. Results cross as JSON, and `python/inbounds` gives them types.

use std::ffi::OsString;

use inbounds::internals;
use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;

/// `launcher` is a command that calls this again, with the words that follow it.
#[pyfunction]
#[pyo3(signature = (args, launcher = Vec::new()))]
fn run(py: Python, args: Vec<OsString>, launcher: Vec<OsString>) -> u8 {
    internals::set_launcher(launcher);
    py.detach(|| inbounds::run(args))
}

#[pyfunction]
fn explain(py: Python, args: Vec<OsString>) -> PyResult<(String, String)> {
    py.detach(|| internals::explain(args)).map_err(PyValueError::new_err)
}

#[pyfunction]
fn fix(py: Python, args: Vec<OsString>) -> PyResult<(String, String)> {
    py.detach(|| internals::fix(args)).map_err(PyValueError::new_err)
}

#[pyfunction]
fn diagnose(record: &str) -> PyResult<[Option<String>; 3]> {
    internals::diagnose(record).map_err(PyValueError::new_err)
}

#[pyfunction]
fn scan_part(py: Python, part: String) -> PyResult<String> {
    py.detach(|| internals::scan_part(&part)).map_err(PyRuntimeError::new_err)
}

#[pyclass]
struct Job(internals::Job);

#[pymethods]
impl Job {
    #[new]
    fn new(py: Python, args: Vec<OsString>) -> PyResult<Self> {
        py.detach(|| internals::Job::new(args)).map(Self).map_err(PyValueError::new_err)
    }

    fn next_part(&mut self, py: Python) -> Option<(usize, String)> {
        py.detach(|| self.0.next_part())
    }

    fn merge(&mut self, py: Python, source: usize, tally: String) -> PyResult<()> {
        py.detach(|| self.0.merge(source, &tally)).map_err(PyRuntimeError::new_err)
    }

    fn finish(&mut self, py: Python) -> (String, String, String) {
        py.detach(|| self.0.finish())
    }
}

#[pymodule]
fn _native(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(run, module)?)?;
    module.add_function(wrap_pyfunction!(explain, module)?)?;
    module.add_function(wrap_pyfunction!(fix, module)?)?;
    module.add_function(wrap_pyfunction!(scan_part, module)?)?;
    module.add_function(wrap_pyfunction!(diagnose, module)?)?;
    module.add_class::<Job>()
}
