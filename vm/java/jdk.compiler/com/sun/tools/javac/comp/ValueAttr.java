package com.sun.tools.javac.comp;

import com.sun.tools.javac.code.Kinds.Kind;
import com.sun.tools.javac.code.Symbol;
import com.sun.tools.javac.code.TypeTag;
import com.sun.tools.javac.tree.JCTree.JCClassDecl;
import com.sun.tools.javac.tree.JCTree.JCFieldAccess;
import com.sun.tools.javac.tree.JCTree.JCIdent;
import com.sun.tools.javac.tree.TreeInfo;
import com.sun.tools.javac.util.Context;
import com.sun.tools.javac.util.Name;
import java.util.Set;

/** Lets a value class's constructor read its own fields before {@code super(...)}. Flow checks that they are set. */
public final class ValueAttr extends Attr {
    private final Set<JCClassDecl> valueClasses;

    private ValueAttr(Context context, Set<JCClassDecl> valueClasses) {
        super(context);
        this.valueClasses = valueClasses;
    }

    public static void register(Context context, Set<JCClassDecl> valueClasses) {
        context.put(attrKey, new Context.Factory<Attr>() {
            @Override
            public Attr make(Context context) {
                return new ValueAttr(context, valueClasses);
            }
        });
    }

    @Override
    public void visitIdent(JCIdent tree) {
        boolean isEarly = leavePrologueFor(tree.name);
        super.visitIdent(tree);
        env.info.ctorPrologue |= isEarly;
    }

    @Override
    public void visitSelect(JCFieldAccess tree) {
        boolean isEarly = tree.selected instanceof JCIdent it && it.name == names._this && leavePrologueFor(tree.name);
        super.visitSelect(tree);
        env.info.ctorPrologue |= isEarly;
    }

    /** Says whether it did. A lambda would have to capture {@code this}, and {@code this(...)} sets the fields. */
    private boolean leavePrologueFor(Name name) {
        boolean isCalled = pt().hasTag(TypeTag.METHOD) || pt().hasTag(TypeTag.FORALL);
        if (!env.info.ctorPrologue || env.info.isLambda || isCalled || !valueClasses.contains(env.enclClass)
                || TreeInfo.hasConstructorCall(env.enclMethod, names._this)) {
            return false;
        }
        for (Symbol member : env.enclClass.sym.members().getSymbolsByName(name)) {
            if (member.kind == Kind.VAR) {
                env.info.ctorPrologue = false;
                return true;
            }
        }
        return false;
    }
}
