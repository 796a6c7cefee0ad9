// What only format 3 of a snapshot records.
struct Point { double x, y; ~Point(); };
struct Shape {
    virtual ~Shape() {}
    virtual double area() const { return 0; }
    virtual void move(Point) {}
    struct { int x, y; } *corner;
    int (__attribute__((ms_abi)) *call)(int);
} shape;
