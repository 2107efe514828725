//! The extension module behind the `inbounds` package. Results cross as JSON, and `python/inbounds` gives them types.

use std::ffi::OsString;

use inbounds::internals;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

#[pyfunction]
fn run(py: Python, args: Vec<OsString>) -> u8 {
    py.detach(|| inbounds::run(args))
}

#[pyfunction]
fn check(py: Python, args: Vec<OsString>) -> PyResult<(String, String)> {
    let rendered = py.detach(|| internals::check(args)).map_err(PyValueError::new_err)?;
    Ok((rendered.json, rendered.text))
}

#[pyfunction]
fn explain(py: Python, args: Vec<OsString>) -> PyResult<(String, String)> {
    let rendered = py.detach(|| internals::explain(args)).map_err(PyValueError::new_err)?;
    Ok((rendered.json, rendered.text))
}

#[pymodule]
fn _native(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(run, module)?)?;
    module.add_function(wrap_pyfunction!(explain, module)?)?;
    module.add_function(wrap_pyfunction!(check, module)?)
}
