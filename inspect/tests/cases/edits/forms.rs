pub enum Shape { Dot, Circle(u32), Named { name: &'static u8, sides: u16 } }
pub struct Loose { pub small: u8, pub large: u64, pub middle: u16, pub shape: Option<&'static u8> }
#[repr(C)]
pub struct Fixed { pub small: u8, pub large: u64, pub middle: u16 }

pub fn keep(_: Shape, _: Loose, _: Fixed) {}
