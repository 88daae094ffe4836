/* The frame of an extension module. extension.py names the library, and fills the gaps. */
#define Py_LIMITED_API 0x030B0000
#include <Python.h>
#include <string.h>

$HEADER$

/* The GIL is held throughout a call, so one open library serves every thread. */
static LIBRARY_library *library;
static PyObject *this_module;

static bool refuse(PyObject *cls, const char *message) {
    PyErr_SetString(cls, message);
    return false;
}

static bool expected(const char *wanted, PyObject *given) {
    PyErr_Format(PyExc_TypeError, "expected %s, not %R", wanted, Py_TYPE(given));
    return false;
}

static bool has_count(Py_ssize_t count, Py_ssize_t wanted) {
    return count == wanted || refuse(PyExc_TypeError, "wrong number of arguments");
}

static bool read_int(PyObject *from, int64_t *to, PyObject *kept) {
    if (!PyLong_Check(from)) return expected("an int", from);
    return (*to = PyLong_AsLongLong(from)) != -1 || !PyErr_Occurred();
}

static bool read_float(PyObject *from, double *to, PyObject *kept) {
    if (!PyFloat_Check(from) && !PyLong_Check(from)) return expected("a float", from);
    *to = PyFloat_Check(from) ? PyFloat_AsDouble(from) : PyLong_AsDouble(from);
    return *to != -1.0 || !PyErr_Occurred();
}

static bool read_bool(PyObject *from, bool *to, PyObject *kept) {
    *to = from == Py_True;
    return PyBool_Check(from) || expected("a bool", from);
}

static PyObject *make_int(const int64_t *from) { return PyLong_FromLongLong(*from); }
static PyObject *make_float(const double *from) { return PyFloat_FromDouble(*from); }
static PyObject *make_bool(const bool *from) { return PyBool_FromLong(*from); }

static const char *contents_of_str(PyObject *from, int64_t *size) {
    if (!PyUnicode_Check(from)) return expected("a str", from), NULL;
    return PyUnicode_AsUTF8AndSize(from, size);
}

static const uint8_t *contents_of_bytes(PyObject *from, int64_t *size) {
    if (!PyBytes_Check(from)) return expected("bytes", from), NULL;
    *size = PyBytes_Size(from);
    return (const uint8_t *)PyBytes_AsString(from);
}

static bool has_no_zero(const char *text, int64_t size) {
    return !memchr(text, 0, size) || refuse(PyExc_ValueError, "embedded null character");
}

static bool is_tuple(PyObject *from, Py_ssize_t size) {
    if (!PyTuple_Check(from)) return expected("a tuple", from);
    return PyTuple_Size(from) == size || refuse(PyExc_TypeError, "a tuple has the wrong length");
}

/* The arguments whose changes are written back, and then a null. Each may be copied only once. */
typedef struct { PyObject *object; int copies; } Changing;
static Changing *changing;

static bool is_unshared(PyObject *from) {
    for (Changing *one = changing; one->object; one++)
        if (one->object == from && one->copies++)
            return refuse(PyExc_ValueError, "a list or a dict is twice among the arguments");
    return true;
}

static bool can_change(PyObject *from) { return !PyTuple_Check(from) || expected("a list", from); }

/* Memory that lasts as long as the list `kept`. With no source, it is zeroed. */
static void *copy_of(const void *source, Py_ssize_t size, PyObject *kept) {
    PyObject *owner = PyByteArray_FromStringAndSize(source, size);
    bool is_kept = owner && PyList_Append(kept, owner) == 0;
    Py_XDECREF(owner);
    if (!is_kept) return NULL;
    return memset(PyByteArray_AsString(owner), 0, source ? 0 : size);
}

static void *room_for(PyObject *from, size_t item_size, int64_t *count, PyObject *kept) {
    if (!PyList_Check(from) && !PyTuple_Check(from)) return expected("a list or a tuple", from), NULL;
    if (!is_unshared(from)) return NULL;
    *count = Py_SIZE(from);
    return copy_of(NULL, *count * item_size, kept);
}

/* The pairs of a dict or the members of a set, in a list that lasts as long as `kept`. */
static PyObject *listed(PyObject *from, PyObject *kept) {
    if (!is_unshared(from)) return NULL;
    PyObject *items = PyDict_Check(from) ? PyDict_Items(from) : PySequence_List(from);
    bool is_kept = items && PyList_Append(kept, items) == 0;
    Py_XDECREF(items);
    return is_kept ? items : NULL;
}

static PyObject *item_of(PyObject *from, Py_ssize_t at) {
    return PyList_Check(from) ? PyList_GetItem(from, at) : PyTuple_GetItem(from, at);
}

static bool set_item(PyObject *to, Py_ssize_t at, PyObject *item) {
    if (!item) return false;
    if (PyList_Check(to) || PyTuple_Check(to))
        return (PyList_Check(to) ? PyList_SetItem : PyTuple_SetItem)(to, at, item) == 0;
    int failed = PyDict_Check(to)
        ? PyDict_SetItem(to, PyTuple_GetItem(item, 0), PyTuple_GetItem(item, 1))
        : PySet_Add(to, item);
    Py_DECREF(item);
    return !failed;
}

/* For an array that `call_with_arrays` has checked, and that its caller keeps alive. */
static void *items_in(PyObject *from, int64_t *shape, int rank) {
    Py_buffer buffer;
    if (PyObject_GetBuffer(from, &buffer, PyBUF_CONTIG)) return NULL;
    for (int axis = 0; axis < rank; axis++) shape[axis] = buffer.shape[axis];
    void *items = buffer.buf;
    PyBuffer_Release(&buffer);
    return items;
}

static PyObject *new_ndarray(
    const void *items, size_t size, const char *dtype, const int64_t *shape, int rank) {
    PyObject *extents = PyList_New(rank);
    for (int axis = 0; extents && axis < rank; size *= shape[axis++])
        if (!set_item(extents, axis, make_int(&shape[axis]))) Py_CLEAR(extents);
    PyObject *data = extents ? PyByteArray_FromStringAndSize(items, size) : NULL;
    return PyObject_CallMethod(this_module, "_unboxed_new_array", "NsN", data, dtype, extents);
}

static PyObject *raise_error(PyObject *module) {
    PyObject *errors = PyObject_GetAttrString(module, "_unboxed_errors");
    PyObject *cls = errors ? PyMapping_GetItemString(errors, LIBRARY_error_class(library)) : NULL;
    if (cls) PyErr_SetString(cls, LIBRARY_error_message(library));
    Py_XDECREF(cls);
    Py_XDECREF(errors);
    return NULL;
}

typedef PyObject *Body(PyObject *module, PyObject *const *args, Py_ssize_t count, PyObject *kept);

/* A finaliser must not call the library while its last result is being read. */
static PyObject *run(Body *body, PyObject *module, PyObject *const *args, Py_ssize_t count) {
    int was_collecting = PyGC_Disable();
    PyObject *kept = PyList_New(0), *result = kept ? body(module, args, count, kept) : NULL;
    Py_XDECREF(kept);
    if (was_collecting) PyGC_Enable();
    return result;
}

#define EXPORT(name)                                                                        \
    static Body body_##name;                                                                \
    static PyObject *call_##name(PyObject *module, PyObject *const *args, Py_ssize_t count) { \
        return run(body_##name, module, args, count);                                       \
    }                                                                                       \
    static PyObject *body_##name(                                                           \
        PyObject *module, PyObject *const *args, Py_ssize_t count, PyObject *kept)

$FUNCTIONS$

static PyMethodDef methods[] = {
$METHODS$
    {NULL},
};

static const unsigned char python[] = {$PYTHON$, 0};

static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, "LIBRARY", NULL, -1, methods};

PyMODINIT_FUNC PyInit_LIBRARY(void) {
    if (!(library = LIBRARY_open())) return PyErr_NoMemory();
    PyObject *module = PyModule_Create(&definition), *code = NULL, *result = NULL;
    if (module && PyModule_AddObjectRef(module, "__builtins__", PyEval_GetBuiltins()) == 0)
        code = Py_CompileString((const char *)python, "<LIBRARY>", Py_file_input);
    if (code) result = PyEval_EvalCode(code, PyModule_GetDict(module), PyModule_GetDict(module));
    if (!result) Py_CLEAR(module);
    this_module = Py_XNewRef(module);
    Py_XDECREF(code);
    Py_XDECREF(result);
    return module;
}
