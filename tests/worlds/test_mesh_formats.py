"""DAE, 3MF, USD and URDF, from files written here by each format's specification."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import write, write_3mf

from simgap import SimgapError
from simgap.worlds.assets import Assets
from simgap.worlds.assets.mesh_files import load_model
from simgap.worlds.assets.polygons import triangulated

# An L of area 3, in the plane y = 0, and a triangle of area 2 that reaches to y = 4.
POINTS = [(2, 0, 0), (2, 0, 1), (1, 0, 1), (1, 0, 2), (0, 0, 2), (0, 0, 0), (0, 4, 0), (1, 0, 0)]
POLYGONS = [[0, 1, 2, 3, 4, 5], [5, 6, 7]]
RED_OVER_GREEN = np.array([[(255, 0, 0)], [(0, 255, 0)]], np.uint8)


def words(rows):
    return " ".join(str(value) for row in rows for value in row)


def areas(corners):
    a, b, c = corners.transpose(1, 0, 2)
    return np.linalg.norm(np.cross(b - a, c - a), axis=1) / 2


def colours(model):
    """Of each triangle, at its middle."""
    found = []
    for slot, uv in zip(model.mesh.slots, model.mesh.uv.mean(axis=1), strict=True):
        material = model.materials[slot]
        pixels = material.texture.pixels if material.texture else np.ones((1, 1, 3))
        column, row = (uv % 1 * pixels.shape[1::-1]).astype(int)
        found.append(tuple((pixels[row, column] * material.colour).round(2).tolist()))
    return found


def in_file(model):
    """Its corners, in the file's own coordinates."""
    back = np.linalg.inv(model.from_file)
    return model.mesh.corners.reshape(-1, 3) @ back[:3, :3].T + back[:3, 3]


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.lists(st.lists(st.floats(0.1, 1), min_size=3, max_size=8), min_size=1, max_size=4))
def test_triangles_cover_any_star_shaped_polygon_once(radii):
    rings = []
    expected = []
    for own in map(np.array, radii):
        angles = np.arange(len(own)) * 2 * np.pi / len(own)
        rings.append(np.column_stack([own * np.cos(angles), 0 * own, own * np.sin(angles)]))
        expected.append((own * np.roll(own, 1)).sum() * np.sin(angles[1]) / 2)
    points = np.vstack(rings)
    places, owners = triangulated(points, np.array([len(ring) for ring in rings]))
    assert np.bincount(owners, areas(points[places])) == pytest.approx(expected)


def test_a_concave_ply_face_keeps_its_area_and_its_colour(tmp_path):
    header = "ply\nformat ascii 1.0\nelement vertex 8\n"
    header += "".join(f"property float {axis}\n" for axis in "xyz")
    header += "element face 1\nproperty list uchar int vertex_indices\n"
    header += "".join(f"property uchar {name}\n" for name in ("red", "green", "blue"))
    rows = "".join(f"{x} {y} {z}\n" for x, y, z in POINTS) + "6 0 1 2 3 4 5 0 255 0\n"
    model = load_model(write(tmp_path / "a.ply", f"{header}end_header\n{rows}"))
    assert areas(model.mesh.corners).sum() == pytest.approx(3)
    assert colours(model) == [(0, 1, 0)] * 4


def dae(up="Z_UP", diffuse="<color>0 0 1 1</color>"):
    def source(name, rows, axes):
        params = "".join(f'<param name="{axis}" type="float"/>' for axis in axes)
        return (
            f'<source id="{name}"><float_array id="{name}-a" count="{np.size(rows)}">{words(rows)}'
            f'</float_array><technique_common><accessor source="#{name}-a" count="{len(rows)}" '
            f'stride="{len(axes)}">{params}</accessor></technique_common></source>'
        )

    corners = [(index, number) for number, ring in enumerate(POLYGONS) for index in ring]
    return f"""<COLLADA xmlns="http://www.collada.org/2005/11/COLLADASchema" version="1.4.1">
<asset><unit meter="0.01"/><up_axis>{up}</up_axis></asset>
<library_images><image id="i"><init_from>../the%20skin.png</init_from></image></library_images>
<library_effects><effect id="e"><profile_COMMON>
<newparam sid="f"><surface type="2D"><init_from>i</init_from></surface></newparam>
<newparam sid="s"><sampler2D><source>f</source></sampler2D></newparam>
<technique sid="t"><phong><diffuse>{diffuse}</diffuse></phong></technique>
</profile_COMMON></effect></library_effects>
<library_materials><material id="m"><instance_effect url="#e"/></material></library_materials>
<library_geometries><geometry id="g"><mesh>
{source("p", POINTS, "XYZ")}{source("uv", [(0.5, 0.75), (0.5, 0.25)], "ST")}
<vertices id="v"><input semantic="POSITION" source="#p"/></vertices>
<polylist count="2" material="own"><input semantic="VERTEX" source="#v" offset="0"/>
<input semantic="TEXCOORD" source="#uv" offset="1"/><vcount>6 3</vcount><p>{words(corners)}</p>
</polylist></mesh></geometry></library_geometries>
<library_visual_scenes><visual_scene id="scene"><node><translate>10 0 0</translate><node>
<scale>3 3 3</scale><instance_geometry url="#g"><bind_material><technique_common>
<instance_material symbol="own" target="#m"/></technique_common></bind_material>
</instance_geometry></node></node></visual_scene></library_visual_scenes>
<scene><instance_visual_scene url="#scene"/></scene></COLLADA>"""


@pytest.mark.parametrize(("up", "height"), [("X_UP", 0.06), ("Y_UP", 0.12), ("Z_UP", 0.06)])
def test_dae_has_its_own_units_up_axis_and_nodes(tmp_path, up, height):
    model = load_model(write(tmp_path / "a.dae", dae(up)), units="mm")
    assert model.size[2] == pytest.approx(height)
    assert areas(model.mesh.corners).sum() == pytest.approx(5 * 0.03**2)
    assert in_file(model).max(axis=0) == pytest.approx((16, 12, 6), abs=1e-4)
    assert set(colours(model)) == {(0, 0, 1)}


def test_a_dae_texture_is_upright_and_in_the_version(tmp_path):
    path = write(tmp_path / "m/a.dae", dae(diffuse='<texture texture="s" texcoord="uv"/>'))
    with pytest.raises(SimgapError, match=r"the skin\.png is missing"):
        load_model(path)
    write(tmp_path / "the skin.png", RED_OVER_GREEN[::-1])
    before = Assets(meshes=str(path)).version
    write(tmp_path / "the skin.png", RED_OVER_GREEN)
    assert Assets(meshes=str(path)).version != before
    assert sorted(colours(load_model(path))) == [(0, 1, 0)] + [(1, 0, 0)] * 4


def test_a_ros_camera_has_its_catalogue_size(shared):
    model = load_model(shared / "user_files/ros_meshes/r200.dae")
    assert model.materials and areas(model.mesh.corners).sum() > 0
    assert max(model.size) == pytest.approx(0.13, abs=0.005)


def test_3mf_places_components_in_its_units_and_colours(tmp_path):
    corners = [(0, 0, 0), (1, 0, 0), (0, 1, 0), (0, 0, 1)]
    vertices = "".join(f'<vertex x="{x}" y="{y}" z="{z}"/>' for x, y, z in corners)
    faces = [(0, 2, 1, ""), (0, 1, 3, ""), (0, 3, 2, ""), (1, 2, 3, 'pid="1" p1="1"')]
    triangles = "".join(f'<triangle v1="{a}" v2="{b}" v3="{c}" {more}/>' for a, b, c, more in faces)
    content = f"""<resources>
<basematerials id="1"><base name="r" displaycolor="#FF0000"/><base name="b" displaycolor="#0000FF"/>
</basematerials><object id="2" pid="1" pindex="0"><mesh><vertices>{vertices}</vertices>
<triangles>{triangles}</triangles></mesh></object><object id="3"><components>
<component objectid="2"/><component objectid="2" transform="1 0 0 0 1 0 0 0 1 4 0 0"/></components>
</object></resources><build><item objectid="3" transform="0 1 0 -1 0 0 0 0 1 0 0 0"/></build>"""
    write_3mf(tmp_path / "a.3mf", "inch", content)
    model = load_model(tmp_path / "a.3mf")
    assert np.divide(model.size, 0.0254) == pytest.approx((1, 5, 1))
    assert in_file(model).min(axis=0) == pytest.approx((-1, 0, 0), abs=1e-5)
    assert sorted(colours(model)) == [(0, 0, 1)] * 2 + [(1, 0, 0)] * 6


USD_MESH = f"""def Mesh "shape" (prepend apiSchemas = ["MaterialBindingAPI"]) {{
    point3f[] points = {POINTS}
    int[] faceVertexCounts = [6, 3]
    int[] faceVertexIndices = {POLYGONS[0] + POLYGONS[1]}
    color3f[] primvars:displayColor = [(0, 0, 1)]
    texCoord2f[] primvars:map = [(0.5, 0.75), (0.5, 0.25)] (interpolation = "uniform")
    def GeomSubset "some" (prepend apiSchemas = ["MaterialBindingAPI"]) {{
        uniform token familyName = "materialBind"
        int[] indices = [0]
        rel material:binding = </part/skin>
    }}
}}"""
USD_PART = f"""#usda 1.0
(defaultPrim = "part")
def Xform "part" {{
{USD_MESH}
def Cube "collider" {{
    uniform token purpose = "guide"
}}
def Material "skin" {{
    token outputs:surface.connect = </part/skin/surface.outputs:surface>
    def Shader "surface" {{
        uniform token info:id = "UsdPreviewSurface"
        color3f inputs:diffuseColor.connect = </part/skin/picture.outputs:rgb>
        float inputs:metallic = 1
        token outputs:surface
    }}
    def Shader "picture" {{
        uniform token info:id = "UsdUVTexture"
        asset inputs:file = @../skin.png@
        float2 inputs:st.connect = </part/skin/reader.outputs:result>
        float3 outputs:rgb
    }}
    def Shader "reader" {{
        uniform token info:id = "UsdPrimvarReader_float2"
        string inputs:varname = "map"
        float2 outputs:result
    }}
}}
}}"""
USD_WHOLE = """#usda 1.0
(
    metersPerUnit = 0.001
    upAxis = "Y"
)
def Xform "one" (
    references = @piece.usda@
    instanceable = true
) {
    float3 xformOp:scale = (10, 10, 10)
    uniform token[] xformOpOrder = ["xformOp:scale"]
}"""


def test_usd_is_composed_with_its_materials_and_without_its_colliders(tmp_path):
    from pxr import UsdUtils

    whole = write(tmp_path / "m/whole.usda", USD_WHOLE)
    with pytest.raises(SimgapError, match=r"piece\.usda"):
        load_model(whole)
    write(tmp_path / "m/piece.usda", USD_PART)
    write(tmp_path / "skin.png", RED_OVER_GREEN)
    assert UsdUtils.CreateNewUsdzPackage(str(whole), str(tmp_path / "packed.usdz"))
    assets = Assets(meshes=str(whole.parent))
    assert list(assets.models()) == ["whole"]
    for model in (*assets.models()["whole"], load_model(tmp_path / "packed.usdz")):
        assert model.size == pytest.approx((0.02, 0.02, 0.04))
        assert areas(model.mesh.corners).sum() == pytest.approx(5e-4)
        assert sorted(colours(model)) == [(0, 0, 1)] + [(1, 0, 0)] * 4
        assert max(material.metal for material in model.materials) == 1
    write(tmp_path / "skin.png", RED_OVER_GREEN[::-1])
    assert Assets(meshes=str(whole.parent)).version != assets.version


def test_a_urdf_is_one_model_of_its_visuals(tmp_path):
    write(tmp_path / "m/arm/meshes/a.obj", "v 0 0 0\nv 100 0 0\nv 0 0 10\nf 1 2 3\n")
    write(tmp_path / "m/arm/meshes/hull.obj", "v 0 0 0\nv 900 0 0\nv 0 0 900\nf 1 2 3\n")
    robot = f"""<robot name="arm"><material name="red"><color rgba="1 0 0 1"/></material>
<link name="base"><visual><geometry><box size="0.02 0.02 0.02"/></geometry>
<material name="red"/></visual></link>
<link name="tip"><visual><origin xyz="0.1 0 0"/><geometry>
<mesh filename="package://arm_description/meshes/a.obj" scale="0.001 0.001 0.001"/></geometry>
<material name="own"><color rgba="0 1 0 1"/></material></visual><collision><geometry>
<mesh filename="package://arm_description/meshes/hull.obj"/></geometry></collision></link>
<joint name="j" type="revolute"><parent link="base"/><child link="tip"/>
<origin xyz="0 0 0.5" rpy="{np.pi / 2} 0 {np.pi / 2}"/></joint></robot>"""
    write(tmp_path / "m/arm/urdf/arm.urdf", robot)
    (model,) = Assets(meshes=str(tmp_path / "m")).models(are_parts=True)["arm"]
    assert in_file(model)[-3:] == pytest.approx(
        np.array([(0, 0.1, 0.5), (0, 0.2, 0.5), (0.01, 0.1, 0.5)]), abs=1e-6
    )
    assert colours(model) == [(1, 0, 0)] * 12 + [(0, 1, 0)]
