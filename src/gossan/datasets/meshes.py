"""Triangulated surfaces, as mine software saves them."""

from pathlib import Path

import numpy as np

from gossan.errors import InputError, as_input_error

MESHES = (".dxf", ".obj", ".ply", ".stl")
REMEDY = "Save the surface as triangles: 3D faces in a DXF, or an OBJ, PLY or STL file."


def read_triangles(file: Path) -> np.ndarray:
    """By triangle, corner and axis."""
    with as_input_error(file, REMEDY, Exception):  # the libraries raise whatever a damaged file leads them to
        triangles = _of_drawing(file) if file.suffix.lower() == ".dxf" else _of_mesh(file)
    if not len(triangles):
        raise InputError(file, "has no triangles", REMEDY)
    return triangles


def _of_mesh(file: Path) -> np.ndarray:
    import trimesh

    with file.open("rb") as stream:
        return np.array(
            trimesh.load_mesh(stream, file.suffix[1:].lower(), skip_materials=True, process=False).triangles
        )


def _of_drawing(file: Path) -> np.ndarray:
    from ezdxf.disassemble import recursive_decompose, to_primitives
    from ezdxf.filemanagement import readfile
    from ezdxf.render import MeshBuilder

    faces = MeshBuilder()
    for shape in to_primitives(recursive_decompose(readfile(file).modelspace())):
        if shape.mesh:
            faces.add_mesh(mesh=shape.mesh)
        elif shape.entity.dxftype() == "3DFACE":
            faces.add_face(shape.entity.wcs_vertices())  # type: ignore[attr-defined]
    return np.array([[corner.xyz for corner in triangle] for triangle in faces.tessellation(3)])
