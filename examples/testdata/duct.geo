// A quarter of a ring in two elements, which repeats along z.
// gmsh -3 -order 2 -format msh41 duct.geo -o duct2.msh, and with the orders 3 and 4 in the format msh22.
Point(1) = {0, 0, 0};
Point(2) = {1, 0, 0};
Point(3) = {2, 0, 0};
Point(4) = {0, 2, 0};
Point(5) = {0, 1, 0};
Line(1) = {2, 3};
Circle(2) = {3, 1, 4};
Line(3) = {4, 5};
Circle(4) = {5, 1, 2};
Curve Loop(1) = {1, 2, 3, 4};
Plane Surface(1) = {1};
Transfinite Curve{2, 4} = 3;
Transfinite Curve{1, 3} = 2;
Transfinite Surface{1};
Recombine Surface{1};
made[] = Extrude{0, 0, 1}{Surface{1}; Layers{1}; Recombine;};
Physical Volume("fluid") = {made[1]};
Physical Surface("periodic_z_l") = {1};
Physical Surface("periodic_z_r") = {made[0]};
Physical Surface("Side Walls") = {made[2], made[3], made[4], made[5]};
