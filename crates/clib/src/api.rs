//! The typed functions of a program's API. Each is declared, defined and entered in the manifest in one place.

use raido_futhark::exports::{Export, Exports, Field, Kind, TypeId, Variant, is_tuple};
use serde_json::{Map, Value as Json, json};

use crate::names::{self, Namer};
use crate::tables::{array, signature_address, type_address};

pub struct Api<'a> {
    exports: &'a Exports,
    /// For each type, what follows `futhark_` in the name of its struct.
    tags: Vec<String>,
    functions: Namer,
    pub declarations: String,
    pub definitions: String,
    pub types: Map<String, Json>,
    pub entry_points: Map<String, Json>,
}

/// Parameters of a typed function, and the array of them that it hands to the generic one.
struct List {
    params: Vec<String>,
    array: String,
}

/// `name` as a variable of type `ty`.
fn declare(ty: &str, name: &str) -> String {
    format!("{ty}{}{name}", if ty.ends_with('*') { "" } else { " " })
}

/// Any text as a comment. Nothing in it can end the comment, open another or form a trigraph.
fn comment(text: &str) -> String {
    let text = text.replace("*/", "* /").replace("/*", "/ *").replace("??", "? ? ");
    let text = text.replace(|character: char| character.is_control() && character != '\n', " ");
    format!("/* {} */\n", text.trim_end().replace('\n', "\n * "))
}

/// One `int64_t` for each axis.
fn axes(prefix: &str, rank: usize) -> List {
    let names = || (0..rank).map(|axis| format!("{prefix}{axis}"));
    List { params: names().map(|name| format!("int64_t {name}")).collect(), array: array("const i64", names()) }
}

impl<'a> Api<'a> {
    pub fn of(exports: &'a Exports) -> Self {
        let (functions, declarations, definitions, types, entry_points) = Default::default();
        let tags = names::of_types(exports);
        let mut api = Self { exports, tags, functions, declarations, definitions, types, entry_points };
        (0..exports.types.len()).for_each(|at| api.add_type(TypeId(at)));
        // A name that C can spell is not given away to one that has to be escaped.
        let mut entries: Vec<_> = exports.entries.iter().enumerate().collect();
        entries.sort_by_key(|(_, entry)| !names::is_plain(&entry.name));
        entries.into_iter().for_each(|(number, entry)| api.add_entry(number, entry));
        api
    }

    fn is_primitive(&self, id: TypeId) -> bool {
        self.exports[id].kind == Kind::Primitive
    }

    fn c_type(&self, id: TypeId) -> String {
        match self.is_primitive(id) {
            true => names::primitive(self.exports.leaves(id)[0].elem),
            false => format!("struct futhark_{} *", self.tags[id.0]),
        }
    }

    fn plain(&self, id: TypeId, name: &str) -> String {
        declare(&self.c_type(id), name)
    }

    fn input(&self, id: TypeId, name: &str) -> String {
        format!("{}{}", if self.is_primitive(id) { "" } else { "const " }, self.plain(id, name))
    }

    fn output(&self, id: TypeId, name: &str) -> String {
        self.plain(id, &format!("*{name}"))
    }

    fn inputs(&self, values: impl Iterator<Item = (TypeId, String)> + Clone) -> List {
        let pass = |(id, name)| if self.is_primitive(id) { format!("&{name}") } else { name };
        List {
            params: values.clone().map(|(id, name)| self.input(id, &name)).collect(),
            array: array("const void *const", values.map(pass)),
        }
    }

    /// Adds `futhark_NAME`, whose first parameter is the context, and gives its whole name.
    fn function(&mut self, returns: &str, name: &str, params: &[&[String]], body: &str) -> String {
        let name = self.functions.claim(format!("futhark_{name}"));
        let params: String = params.concat().iter().map(|param| format!(", {param}")).collect();
        let signature = format!("{}(struct futhark_context *ctx{params})", declare(returns, &name));
        self.declarations += &format!("{signature};\n");
        self.definitions += &format!("\n{signature} {{\n  {body}\n}}\n");
        name
    }

    /// One that returns the code of `operation`.
    fn operation(&mut self, name: &str, params: &[&[String]], operation: String) -> String {
        self.function("int", name, params, &format!("return rd_locked(ctx, {operation});"))
    }

    /// One that returns the value which `operation` puts in `out`, or null.
    fn constructor(&mut self, id: TypeId, name: &str, params: &[&[String]], operation: String) -> String {
        let body = format!("{} = NULL;\n  rd_locked(ctx, {operation});\n  return out;", self.plain(id, "out"));
        self.function(&self.c_type(id), name, params, &body)
    }

    /// One that cannot fail, and only reads what never changes.
    fn accessor(&mut self, returns: &str, name: &str, param: String, expression: &str) -> String {
        self.function(returns, name, &[&[param]], &format!("(void)ctx;\n  return {expression};"))
    }

    fn heading(&mut self, title: &str, doc: Option<&String>) {
        self.declarations += "\n";
        self.declarations += &comment(&doc.map_or(title.to_owned(), |doc| format!("{title}\n{doc}")));
    }

    fn add_type(&mut self, id: TypeId) {
        if self.is_primitive(id) {
            return;
        }
        let (exports, tag) = (self.exports, self.tags[id.0].clone());
        let ty = &exports[id];
        self.heading(&ty.name, ty.doc.as_ref());
        self.declarations += &format!("struct futhark_{tag};\n");
        let free =
            self.operation(&format!("free_{tag}"), &[&[self.plain(id, "obj")]], "rd_free_object(ctx, obj)".into());
        let mut json = match ty.kind {
            Kind::Array { element, rank, .. } if exports.is_transparent(id) => {
                let ops = self.primitive_array(id, &tag, element, rank);
                json!({ "kind": "array", "elemtype": exports[element].name, "rank": rank, "ops": ops })
            }
            _ => self.opaque(id, &tag),
        };
        json["ctype"] = self.c_type(id).into();
        json["ops"]["free"] = free.into();
        if let Some(doc) = &ty.doc {
            json["doc"] = doc.as_str().into();
        }
        self.types.insert(ty.name.clone(), json);
    }

    fn primitive_array(&mut self, id: TypeId, tag: &str, element: TypeId, rank: usize) -> Json {
        let ty = type_address(id);
        let shape = axes("dim", rank);
        let cell = self.c_type(element);
        let mut new = |name: &str, cells: &str, is_raw: bool| {
            let operation = format!("rd_new_array(ctx, {ty}, &out, data, {is_raw}, {})", shape.array);
            self.constructor(id, &format!("{name}_{tag}"), &[&[format!("{cells} *data")], &shape.params], operation)
        };
        let (new, new_raw) = (new("new", &format!("const {cell}"), false), new("new_raw", "unsigned char", true));
        let arr = self.plain(id, "arr");
        let data = self.output(element, "data");
        let copy_out = format!("rd_copy_out(ctx, {ty}, arr, data)");
        json!({
            "new": new,
            "new_raw": new_raw,
            "values": self.operation(&format!("values_{tag}"), &[&[arr.clone(), data]], copy_out),
            "values_raw": self.accessor("unsigned char *", &format!("values_raw_{tag}"), arr, "rd_raw_cells(arr)"),
            "shape": self.shape(id, tag),
            "index": self.index(id, tag, element, rank),
        })
    }

    fn shape(&mut self, id: TypeId, tag: &str) -> String {
        self.accessor("const int64_t *", &format!("shape_{tag}"), self.plain(id, "arr"), "rd_shape(arr)")
    }

    fn index(&mut self, id: TypeId, tag: &str, element: TypeId, rank: usize) -> String {
        let params = [self.output(element, "out"), self.plain(id, "arr")];
        let index = axes("i", rank);
        let operation = format!("rd_index(ctx, {}, out, arr, {})", type_address(id), index.array);
        self.operation(&format!("index_{tag}"), &[&params, &index.params], operation)
    }

    fn opaque(&mut self, id: TypeId, tag: &str) -> Json {
        let (ty, exports) = (type_address(id), self.exports);
        let params = [self.input(id, "obj"), "void **p".into(), "size_t *n".into()];
        let store = self.operation(&format!("store_{tag}"), &[&params], format!("rd_store(ctx, {ty}, obj, p, n)"));
        let operation = format!("rd_restore(ctx, {ty}, &out, p)");
        let restore = self.constructor(id, &format!("restore_{tag}"), &[&["const void *p".into()]], operation);
        let (key, particular) = match (&exports[id].kind, exports.fields(id)) {
            (&Kind::Array { element, rank, .. }, None) => ("opaque_array", self.opaque_array(id, tag, element, rank)),
            (&Kind::Array { element, rank, .. }, Some(fields)) => {
                let mut json = self.opaque_array(id, tag, element, rank);
                json["zip"] = self.join(id, &format!("zip_{tag}"), fields).into();
                json["fields"] = self.projections(id, tag, fields);
                ("record_array", json)
            }
            (Kind::Sum(variants), _) => ("sum", self.sum(id, tag, variants)),
            (_, fields) => {
                let fields = fields.unwrap_or_default();
                let new = self.join(id, &format!("new_{tag}"), fields);
                ("record", json!({ "new": new, "fields": self.projections(id, tag, fields) }))
            }
        };
        json!({ "kind": "opaque", "ops": { "store": store, "restore": restore }, key: particular })
    }

    fn join(&mut self, id: TypeId, name: &str, fields: &[Field]) -> String {
        let prefix = if is_tuple(fields.iter().map(|field| field.name.as_str())) { "v" } else { "f_" };
        let mut namer = Namer::default();
        let names: Vec<_> =
            fields.iter().map(|field| namer.claim(prefix.to_owned() + &names::escape(&field.name))).collect();
        let given = self.inputs(fields.iter().map(|field| field.ty).zip(names));
        let operation = format!("rd_join(ctx, {}, out, {})", type_address(id), given.array);
        self.operation(name, &[&[self.output(id, "out")], &given.params], operation)
    }

    fn projections(&mut self, id: TypeId, tag: &str, fields: &[Field]) -> Json {
        let projection = |(number, field): (usize, &Field)| {
            let name = format!("project_{tag}_{}", names::escape(&field.name));
            let params = [self.output(field.ty, "out"), self.input(id, "obj")];
            let operation = format!("rd_project(ctx, {}, out, obj, {number})", type_address(id));
            let project = self.operation(&name, &[&params], operation);
            json!({ "name": field.name, "type": self.exports[field.ty].name, "project": project })
        };
        fields.iter().enumerate().map(projection).collect()
    }

    fn opaque_array(&mut self, id: TypeId, tag: &str, element: TypeId, rank: usize) -> Json {
        let ty = type_address(id);
        let shape = axes("dim", rank);
        let index = axes("i", rank);
        let params = [self.output(id, "out"), self.output(element, "elems")];
        let operation = format!("rd_stack(ctx, {ty}, out, elems, {})", shape.array);
        let new = self.operation(&format!("new_{tag}"), &[&params, &shape.params], operation);
        let params = [self.plain(id, "arr"), self.plain(element, "elem")];
        let operation = format!("rd_set(ctx, {ty}, arr, elem, {})", index.array);
        json!({
            "rank": rank,
            "elemtype": self.exports[element].name,
            "new": new,
            "set": self.operation(&format!("set_{tag}"), &[&params, &index.params], operation),
            "shape": self.shape(id, tag),
            "index": self.index(id, tag, element, rank),
        })
    }

    fn sum(&mut self, id: TypeId, tag: &str, variants: &[Variant]) -> Json {
        let which = self.accessor("int", &format!("variant_{tag}"), self.input(id, "obj"), "rd_variant(obj)");
        let variants = variants.iter().enumerate().map(|(number, variant)| self.variant(id, tag, number, variant));
        json!({ "variant": which, "variants": variants.collect::<Json>() })
    }

    fn variant(&mut self, id: TypeId, tag: &str, number: usize, variant: &Variant) -> Json {
        let ty = type_address(id);
        let suffix = format!("{tag}_{}", names::escape(&variant.name));
        let payload = variant.payload.iter().enumerate().map(|(position, &part)| (part, format!("v{position}")));
        let given = self.inputs(payload.clone());
        let operation = format!("rd_construct(ctx, {ty}, {number}, out, {})", given.array);
        let construct =
            self.operation(&format!("new_{suffix}"), &[&[self.output(id, "out")], &given.params], operation);
        let outs: Vec<_> = payload.clone().map(|(part, name)| self.output(part, &name)).collect();
        let places = array("void *const", payload.map(|(_, name)| name));
        let operation = format!("rd_destruct(ctx, {ty}, {number}, {places}, obj)");
        json!({
            "name": variant.name,
            "payload": variant.payload.iter().map(|&part| self.exports[part].name.as_str()).collect::<Json>(),
            "construct": construct,
            "destruct": self.operation(&format!("destruct_{suffix}"), &[&outs, &[self.input(id, "obj")]], operation),
        })
    }

    fn add_entry(&mut self, number: usize, entry: &Export) {
        let exports = self.exports;
        let starred = |is_unique, id: TypeId| format!("{}{}", if is_unique { "*" } else { "" }, exports[id].name);
        let params: String = entry
            .params
            .iter()
            .map(|param| format!(" ({}: {})", param.name, starred(param.is_consumed, param.ty)))
            .collect();
        let title = format!("entry {}{params} : {}", entry.name, starred(entry.is_fresh, entry.result));
        self.heading(&title, entry.doc.as_ref());

        let given = self.inputs(entry.params.iter().enumerate().map(|(at, param)| (param.ty, format!("in{at}"))));
        let leaves: usize = entry.params.iter().map(|param| exports.leaves(param.ty).len()).sum();
        let call = format!("rd_call(ctx, {}, out0, {}, arguments)", signature_address(number), given.array);
        let body = format!("rd_value arguments[{}];\n  return rd_locked(ctx, {call});", leaves.max(1));
        let name = format!("entry_{}", names::escape(&entry.name));
        let function = self.function("int", &name, &[&[self.output(entry.result, "out0")], &given.params], &body);

        let inputs = (entry.params.iter())
            .map(|param| json!({ "name": param.name, "type": exports[param.ty].name, "unique": param.is_consumed }));
        let mut json = json!({
            "cfun": function,
            "inputs": inputs.collect::<Json>(),
            "output": { "type": exports[entry.result].name, "unique": entry.is_fresh },
            "tuning_params": entry.tunables,
            "attributes": entry.attributes,
        });
        if let Some(doc) = &entry.doc {
            json["doc"] = doc.as_str().into();
        }
        self.entry_points.insert(entry.name.clone(), json);
    }
}
